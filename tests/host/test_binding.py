"""Every caller is seen, and is forwarded to the very library that it would have reached."""

import os
import sys

import pytest

import front
from support import compile_c, cublas_dir

MAJORS = [11, 12, 13]
SCOPES = pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
NOT_INITIALIZED = 1

PRELUDE = """
import ctypes as c, json, os
from ctypes import CDLL, RTLD_GLOBAL, RTLD_LOCAL
libc = CDLL(None)
libc.dlsym.restype, libc.dlerror.restype = c.c_void_p, c.c_char_p
def say(**result): print(json.dumps(result), flush=True)
def call(function, size=8, handle=c.create_string_buffer(16)):
    d = c.create_string_buffer(16)
    say(status=function(handle, size, d), ran_on=d.value.decode())
def look_up(plugin, library, name):
    plugin.look_up.restype = c.c_void_p
    return plugin.look_up(c.c_void_p(library), name)
def owner(address):
    info = (c.c_char_p * 4)()
    return libc.dladdr(c.c_void_p(address), info) and os.path.basename(info[0].decode())
"""


def run(code, preload=None, **variables):
    command = [sys.executable, "-S", "-c", PRELUDE + code]
    return front.run_program(command, preload, TCSHIM_LOG="call", **variables)


def shared(name, sources, *flags):
    sources = [front.HERE / source for source in sources]
    return compile_c(f"{name}.so", sources, [*front.SHARED, *flags, "-ldl"])


def plugin(name, folder, major, *flags):
    libraries = [f"-l:libcublas.so.{major}", f"-l:libcublasLt.so.{major}"]
    flags = [f"-L{folder}", *libraries, f"-Wl,{front.RPATH}{folder}", *flags]
    return shared(f"plugin-{name}-{major}", ["binding_plugin.c"], *flags)


def stand_in_plugin(major):
    return plugin("stand-in", front.stand_in(major), major)


@SCOPES
def test_three_real_releases_in_one_process(scope):
    """A descriptor read with another release's getters would give wrong sizes."""
    plugins = {major: str(plugin("real", cublas_dir(major), major)) for major in MAJORS}
    code = f"""
plugins = {{major: CDLL(path, {scope}) for major, path in {plugins}.items()}}
for major, plugin in plugins.items():
    call(plugin.matmul, major)
    call(plugin.gemm, major, handle=None)
"""
    outcome = run(code, TCSHIM_MODE="force")
    assert [result["status"] for result in outcome.results] == [0, NOT_INITIALIZED] * 3
    assert [line["m"] for line in outcome.lines("path")] == ["11", "11", "12", "12", "13", "13"]
    named = [(os.path.basename(x["file"]).split("."), x["cublas"]) for x in outcome.lines("file")]
    assert [(file[0], int(file[2])) for file, _ in named] == [
        (name, major) for major in MAJORS for name in ("libcublasLt", "libcublas")
    ]
    assert all(".".join(file[2:5]) == release for file, release in named)


@pytest.mark.parametrize("major", MAJORS)
def test_dlsym_wraps_what_a_real_library_has_and_nothing_else(major):
    code = f"""
library = CDLL("{cublas_dir(major)}/libcublas.so.{major}")
for name in b"cublasGemmEx", b"cublasLtMatmul", b"cublasGemmEx_64", b"cublasCreate_v2":
    say(owner=owner(libc.dlsym(c.c_void_p(library._handle), name)))
"""
    ours = front.library().name
    owners = [ours, ours, ours if major > 11 else 0, f"libcublas.so.{major}"]
    assert [result["owner"] for result in run(code).results] == owners


@SCOPES
def test_linked_callers_reach_their_own_release(scope):
    plugins = [str(stand_in_plugin(major)) for major in MAJORS]
    code = f"for p in [CDLL(path, {scope}) for path in {plugins}]: call(p.gemm); call(p.matmul)"
    outcome = run(code)
    assert outcome.ran_on == [f"cublas{major}" for major in MAJORS for _ in range(2)]
    assert len(outcome.lines("path")) == 6


def test_a_caller_with_no_procedure_linkage_table_is_seen():
    path = plugin("no-plt", front.stand_in(12), 12, "-fno-plt", "-Wl,-z,now")
    assert run(f"call(CDLL('{path}').gemm)", TCSHIM_MODE="force").ran_on == ["shim"]


def test_dlsym_tells_two_copies_of_one_release_apart():
    files = [str(front.stand_in(12, copy) / "libcublas.so.12") for copy in ("", "-again")]
    outcome = run(f"for f in {files}: CDLL(f).cublasGemmEx(None, *[0] * 18)")
    assert [line["file"] for line in outcome.lines("file")] == [os.path.realpath(f) for f in files]


def test_a_caller_that_was_linked_without_cublas_gets_the_global_one():
    unlinked = shared("plugin-unlinked", ["binding_plugin.c"])
    code = f"""
CDLL("{stand_in_plugin(13)}", RTLD_LOCAL), CDLL("{stand_in_plugin(12)}", RTLD_GLOBAL)
plugin = CDLL("{unlinked}")
call(plugin.gemm); call(plugin.gemm); call(plugin.matmul)
"""
    outcome = run(code)
    assert outcome.ran_on == ["cublas12"] * 3
    assert len(outcome.lines("path")) == 3


def test_a_programs_own_stub_still_chooses_the_library():
    stubbed = shared("plugin-stubbed", ["binding_plugin.c", "binding_stub.c"])
    code = f"""
CDLL("{stand_in_plugin(13)}", RTLD_LOCAL)
libc.dlopen.restype = c.c_void_p
call(CDLL("", handle=libc.dlopen(b"{stubbed}", os.RTLD_LAZY)).gemm)
"""
    outcome = run(code, STUB_OPENS=front.stand_in(11) / "libcublas.so.11")
    assert outcome.ran_on == ["cublas11"]
    assert outcome.call["call"] == "cublasGemmEx"


def test_a_look_alike_that_lacks_the_getters_is_only_forwarded_to():
    look_alike = shared("look-alike", ["binding_stub.c"], "-Wl,-soname,libcublas.so.13")
    code = f"say(status=CDLL('{look_alike}').cublasGemmEx(None, *[0] * 18))"
    outcome = run(code, STUB_OPENS=front.stand_in(11) / "libcublas.so.11")
    assert outcome.results == [{"status": NOT_INITIALIZED}]
    assert outcome.stderr == ""


def test_a_local_plugin_keeps_its_own_scope_in_dlsym():
    code = f"""
plugin = CDLL("{stand_in_plugin(12)}", RTLD_LOCAL)
for library, name in (0, b"cublasGetMathMode"), (0, b"cublasGemmEx"), (-1, b"cublasGemmEx"):
    say(owner=owner(look_up(plugin, library, name)))
"""
    owners = ["libcublas.so.12", front.library().name, "libcublas.so.12"]
    assert [result["owner"] for result in run(code).results] == owners


def test_we_are_not_mistaken_for_a_cublas_that_is_absent():
    code = """
dlsym, dlerror = libc.dlsym, libc.dlerror
say(found=dlsym(None, b"cublasGemmEx"), error=dlerror().decode())
"""
    (result,) = run(code).results
    assert result["found"] is None
    assert result["error"].endswith("undefined symbol: cublasGemmEx")


def test_our_own_lookups_leave_nothing_for_dlerror():
    code = f"""
plugin, dlerror = CDLL("{stand_in_plugin(11)}"), libc.dlerror
call(plugin.gemm); say(error=dlerror())
look_up(plugin, 0, b"cublasGemmEx"); say(error=dlerror())
"""
    assert run(code).results[1:] == [{"error": None}] * 2


@pytest.mark.parametrize("linked", [True, False])
def test_a_message_that_the_program_has_yet_to_read_outlasts_the_first_call(linked):
    path = stand_in_plugin(11) if linked else shared("plugin-unlinked", ["binding_plugin.c"])
    code = f"""
CDLL("{stand_in_plugin(11)}", RTLD_GLOBAL)
gemm, dlerror, dlsym = CDLL("{path}").gemm, libc.dlerror, libc.dlsym
dlsym(None, b"missing"); say(error=dlerror().decode())
dlsym(None, b"missing"); call(gemm); say(error=dlerror().decode())
"""
    undisturbed, call, after_call = run(code).results
    assert call["ran_on"] == "cublas11"
    assert after_call["error"].startswith(undisturbed["error"])
    assert after_call["error"].count("dlopen") == 1


def test_a_lookup_that_we_answer_discards_the_message_as_any_does():
    code = f"""
library = c.c_void_p(CDLL("{front.stand_in()}/libcublas.so.11")._handle)
dlerror, dlsym = libc.dlerror, libc.dlsym
dlsym(None, b"missing"); dlsym(library, b"cublasGemmEx"); say(error=dlerror())
"""
    assert run(code).results == [{"error": None}]


@pytest.mark.parametrize("order", [1, -1])
def test_another_preloads_rtld_next_stays_right(order):
    preloads = [front.library(), shared("other-preload", ["binding_preload.c"])][::order]
    assert run("say(parent=os.getppid())", preloads).results == [{"parent": -os.getpid()}]
