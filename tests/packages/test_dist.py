"""The tarball and the wheel of `make dist`, and pip's own build from a git URL."""

import re
import shutil
import sys
import zipfile

import pytest

from installed import FILES, assert_call_was_seen, assert_works, files_in, run
from support import BUILD, ROOT, compile_c, cublas_dir, fetched, require


def package(pattern):
    return max(require(list(BUILD.glob(f"dist/{pattern}")), "needs `make dist`"))


@pytest.fixture
def unpacked(tmp_path):
    run("tar", "-xf", package("*.tar.gz"), cwd=tmp_path)
    (tree,) = tmp_path.iterdir()
    return tree


@pytest.fixture
def venv(tmp_path):
    package("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def test_the_tarball_runs_where_it_is_unpacked(unpacked):
    assert files_in(unpacked) == FILES
    assert_works(unpacked)


@pytest.mark.parametrize("file", ["bin/tcshim", "lib/libtcshim.so"])
def test_nothing_needs_a_glibc_after_2_17(unpacked, file):
    needs = run("readelf", "--version-info", unpacked / file).stdout
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs))) <= 17
    assert "GLIBC_ABI" not in needs


def test_the_tarball_runs_on_glibc_2_17(unpacked):
    root = fetched("glibc-2.17") / "x86_64-conda-linux-gnu/sysroot"
    glibc, loader = root / "lib64", root / "lib64/ld-2.17.so"
    flags = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", "-ldl"]
    program = compile_c("one_call", ["tests/packages/one_call.c"], [*flags, f"-Wl,-I{loader}"])

    # The command looks for the library from /proc/self/exe, which here is the loader.
    command = [shutil.copy(loader, unpacked / "bin"), unpacked / "bin/tcshim", "run", "--log=call"]
    cublas = cublas_dir(11) / "libcublas.so.11"
    assert_call_was_seen(run(*command, program, cublas, LD_LIBRARY_PATH=glibc, LD_BIND_NOW=1))


def test_the_wheel_is_the_tarball_for_any_python(unpacked):
    assert package("*.whl").name.endswith("-py3-none-manylinux2014_x86_64.whl")
    with zipfile.ZipFile(package("*.whl")) as wheel:
        contents = {name.rpartition("/")[2]: wheel.read(name) for name in wheel.namelist()}
    assert b"Requires-" not in contents["METADATA"]
    assert all(contents[path.name] == path.read_bytes() for path in map(unpacked.joinpath, FILES))


def test_pip_installs_and_removes_the_wheel(venv):
    before = files_in(venv)
    run(venv / "bin/pip", "install", "--no-index", package("*.whl"))
    assert files_in(venv) >= FILES
    assert_works(venv, "python")
    run(venv / "bin/pip", "uninstall", "--yes", "tcshim")
    assert files_in(venv) == before


def test_pip_builds_from_a_git_url(venv):
    """The last commit, but with the kernels that are compiled already."""
    run(venv / "bin/pip", "install", f"git+{ROOT.as_uri()}", KERNELS_FROM=BUILD)
    assert files_in(venv) >= FILES
    assert_works(venv, "python")
