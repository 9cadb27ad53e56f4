"""Runs whole programs, with the shim or without it."""

import re
import sys
from importlib.util import find_spec

import pytest

import support

PROGRAMS = support.ROOT / "tests/gpu/programs"


def needs(*packages):
    missing = [name for name in packages if not find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def build(name, *parts):
    """programs/`name`.c with gemm.c and any more parts, linked as a user would."""
    libraries = support.CUDA_HOME / "lib64"
    flags = ["-isystem", support.CUDA_HOME / "include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    flags += ["-lcublas", "-lcublasLt", "-lcudart", "-ldl", "-pthread"]
    return support.compile_c(name, [PROGRAMS / f"{x}.c" for x in (name, "gemm", *parts)], flags)


def on_family(name):
    """Arguments for run(): this GPU's own kernels, or another family's from the test library."""
    return {} if name == "own" else {"library": support.TEST_LIBRARY, "TCSHIM_ARCH": name}


def script(name):
    return sys.executable, PROGRAMS / f"{name}.py"


def run(*command, library=support.LIBRARY, **variables):
    """The program must succeed. With `library=None` it runs on cuBLAS alone."""
    done = support.run(command, support.environment({"LD_PRELOAD": library or ""} | variables))
    if done.returncode != 0:
        ending = f"{done.stderr[-3000:]}\n{done.stdout[-6000:]}\nexit status {done.returncode}"
        pytest.fail(ending, pytrace=False)
    return done


def calls(done):
    """The counts at exit, summed over all processes: calls, on_shim, on_cublas and failed."""
    lines = "\n".join(re.findall(r"^tcshim: calls=.*", done.stderr, re.MULTILINE))
    keys = "calls", "on_shim", "on_cublas", "failed"
    return {key: sum(map(int, re.findall(rf"\b{key}=(\d+)", lines))) for key in keys}


def kernels(log):
    """For each call in the log, the kernels that it ran on."""
    lists = re.findall(r"call=cublas(?!LtMatmulAlgo).* kernel=(\S+)", log)
    return [set(names.split("+")) for names in lists]
