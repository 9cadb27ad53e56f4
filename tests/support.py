"""Where the build put things, and how to compile and run the programs that tests drive."""

import ctypes
import fcntl
import functools
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD_DIR", "build")
LIBRARY = BUILD / "libtcshim.so"
TEST_LIBRARY = BUILD / "libtcshim-test.so"

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tcshim"


def _find_toolkit():
    """As the Makefile does, for runs of pytest that it did not start."""
    if os.environ.get("CUDA_HOME"):
        return Path(os.environ["CUDA_HOME"])
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    return Path(nvcc).resolve().parent.parent if nvcc else BUILD / "cuda/nvidia/cu13"


CUDA_HOME = _find_toolkit()
NVCC = CUDA_HOME / "bin/nvcc"


def require(found, complaint):
    """Skips the test if something that it needs is missing. In CI nothing may be."""
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(complaint)
    return found


def fetched(name):
    """The folder of a toolkit, as packaging/fetch leaves it."""
    require((CACHE / name / "fetched").exists(), f"needs `packaging/fetch {name}`")
    return CACHE / name


def cublas_dir(major):
    """The folder of the real cuBLAS 11, 12 or 13."""
    return fetched(f"cublas-{major}") / "lib"


@functools.cache
def has_gpu():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        driver.cuInit(0) == 0
        and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
        and count.value > 0
    )


def environment(variables, without=("TCSHIM_",)):
    """Ours with these variables, but with none of those whose names start as `without` says."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(without)}
    return inherited | {name: str(value) for name, value in variables.items()}


def run(command, env=None, timeout=120, **options):
    """Captures the output as text, whatever the exit status."""
    words = [str(word) for word in command]
    return subprocess.run(
        words, env=env, capture_output=True, text=True, timeout=timeout, check=False, **options
    )


def figures(key, done):
    """Every number that a program printed as `key`=number."""
    return [int(figure) for figure in re.findall(rf"\b{key}=(-?\d+)", done.stdout)]


def compile_c(name, sources, flags=()):
    """Builds BUILD/tests/`name` with cc. Paths are absolute or relative to ROOT."""
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-O2", "-g"]
    return _build(name, [*compiler, "-D_GNU_SOURCE", "-Wall", "-Wextra"], sources, flags)


def compile_cuda(name, sources, flags=()):
    """Likewise with nvcc."""
    return _build(name, [NVCC, "-std=c++17", "-O2"], sources, flags)


def _build(name, compiler, sources, flags):
    output = BUILD / "tests" / name
    output.parent.mkdir(parents=True, exist_ok=True)
    sources = [ROOT / source for source in sources]
    command = [str(word) for word in (*compiler, "-o", output, *sources, *flags)]
    folders = {ROOT / "shim", ROOT / "kernels", ROOT / "include", *(s.parent for s in sources)}
    headers = [h for folder in folders for kind in ("*.h", "*.cuh") for h in folder.glob(kind)]
    newest_input = max(path.stat().st_mtime_ns for path in sources + headers)

    # The file holds the last command that worked. Its lock makes parallel workers build once.
    with open(f"{output}.command", "a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.seek(0)
        fresh = output.exists() and output.stat().st_mtime_ns > newest_input
        if not fresh or record.read() != shlex.join(command):
            record.truncate(0)
            result = run(command, timeout=None, cwd=ROOT)
            if result.returncode != 0:
                pytest.fail(f"{shlex.join(command)}\n{result.stderr}", pytrace=False)
            record.write(shlex.join(command))
    return output
