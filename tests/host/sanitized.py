"""All of the host code, built with a sanitizer, on a driver that only keeps the books."""

import functools
import subprocess

import front
import support
from ab_machine import SHIM, VERSION, tool_sources
from ab_rig import CUDA_SOURCES, SHARED

ADDRESS, THREAD, NONE = "address,undefined", "thread", ""


def flags(sanitizer):
    checks = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"] if sanitizer else []
    return [*checks, "-O1", "-iquote", SHIM, VERSION, "-pthread", "-ldl"]


def place(sanitizer, name):
    return f"sanitized-{sanitizer.partition(',')[0] or 'not'}/{name}"


@functools.cache
def driver():
    return support.compile_c(
        "bookkeeper/libcuda.so.1",
        ["tests/host/stand_in_driver.c", *CUDA_SOURCES],
        [*SHARED, "-pthread", "-Wl,-soname,libcuda.so.1,--allow-multiple-definition"],
    )


@functools.cache
def library(sanitizer):
    files = sorted({*SHIM.glob("*.[cS]")} - {SHIM / "images.c"})
    linking = ["-fvisibility=hidden", f"-Wl,--version-script={SHIM}/exports.map"]
    return support.compile_c(
        place(sanitizer, "libtcshim.so"),
        [*files, "tests/host/stand_in_images.c"],
        [*SHARED, *linking, *flags(sanitizer)],
    )


@functools.cache
def client(sanitizer):
    libraries = [driver(), *sorted(front.stand_in(13).glob("libcublas*.so.13"))]
    paths = {f"-Wl,{front.RPATH}{path.parent}" for path in libraries}
    return support.compile_c(
        place(sanitizer, "busy_client"),
        ["tests/host/busy_client.c"],
        [*libraries, *sorted(paths), *flags(sanitizer)],
    )


def run(scenario, sanitizer=ADDRESS, **variables):
    """Any finding of the sanitizer fails the program."""
    return front.run_program([client(sanitizer), scenario], [library(sanitizer)], **variables)


@functools.cache
def tcshim():
    library(ADDRESS)
    return support.compile_c(place(ADDRESS, "tcshim"), tool_sources(), flags(ADDRESS))


def command(*arguments, stdin=b""):
    """The tcshim command. It finds no GPU, and no program that a damaged word might name."""
    return subprocess.run(
        [tcshim(), *arguments],
        env=front.environment([], ASAN_OPTIONS="exitcode=99", CUDA_VISIBLE_DEVICES="", PATH=""),
        input=stdin,
        capture_output=True,
        timeout=120,
        check=False,
    )
