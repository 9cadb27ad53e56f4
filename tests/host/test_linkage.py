"""What the library brings into a process, as the dynamic loader sees it."""

import re
import subprocess

import pytest

from support import BUILD, LIBRARY, TEST_LIBRARY, cublas_dir

libraries = pytest.mark.parametrize("library", [LIBRARY, TEST_LIBRARY], ids=lambda path: path.name)


def readelf(option, path):
    return subprocess.check_output(["readelf", "--wide", option, path], text=True)


def exports(path):
    """The names that `path` defines, each with its version if it has one: name@version."""
    rows = [line.split() for line in readelf("--dyn-syms", path).splitlines()[3:]]
    return {row[7] for row in rows if row[4] != "LOCAL" and row[6].isdigit()}


def without_versions(symbols):
    return {symbol.partition("@")[0] for symbol in symbols}


@pytest.mark.parametrize("path", [LIBRARY, TEST_LIBRARY, BUILD / "tcshim"], ids=lambda p: p.name)
def test_needs_only_the_c_library(path):
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", path)))
    loader = {name for name in needed if name.startswith("ld-linux")}  # for thread-local storage
    assert needed - loader - {"libdl.so.2", "libpthread.so.0"} == {"libc.so.6"}


@libraries
def test_exports_only_two_hooks_and_names_that_cublas_exports(library):
    real = exports(cublas_dir(13) / "libcublas.so.13") | exports(
        cublas_dir(13) / "libcublasLt.so.13"
    )
    ours = without_versions(exports(library))
    assert {"cublasGemmEx", "cublasLtMatmul", "cublasLtMatmulAlgoGetHeuristic"} <= ours
    newer = {"cublasLtMatmulAlgoGetHeuristicForStream", "cublasLtMatmulAlgoCheckForStream"}
    assert ours - without_versions(real) - newer == {"dlsym", "__asan_default_options"}


@libraries
def test_leaves_the_stack_not_executable(library):
    assert re.search(r"GNU_STACK .* RW +0x", readelf("--program-headers", library))


@libraries
def test_stays_mapped_after_dlclose(library):
    assert "NODELETE" in readelf("--dynamic", library)
