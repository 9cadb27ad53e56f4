"""What every form of the product must hold and do, wherever it was put."""

import os
import sys

import support

FILES = {
    "bin/tcshim",
    "include/tcshim.h",
    "lib/libtcshim.so",
    "lib/pkgconfig/tcshim.pc",
    "share/doc/tcshim/LICENSE",
    "share/doc/tcshim/ld.so.preload.example",
    "share/man/man1/tcshim.1",
}

# With no handle, the call needs no GPU.
PROGRAM = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cublasGemmEx(None, *[0] * 18))"
NOT_INITIALIZED = 1

UNWANTED = ("MAKE", "MFLAGS", "TCSHIM_", "LD_", "PYTHON")
UNWANTED += ("ARCHS", "BUILD", "CUDA_HOME", "DESTDIR", "KERNELS_FROM", "PREFIX")


def run(*command, check=True, cwd="/", **variables):
    """Far from the checkout, and with nothing from the make that may have started the tests."""
    done = support.run(command, support.environment(variables, UNWANTED), timeout=None, cwd=cwd)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def assert_call_was_seen(done):
    assert done.stdout == f"{NOT_INITIALIZED}\n"
    assert "path=cublas call=cublasGemmEx" in done.stderr


def assert_works(prefix, python=sys.executable):
    command = ["tcshim", "run", "--log", "call", "--"]
    path = f"{prefix}/bin:{os.environ['PATH']}"
    preload = run(*command, "printenv", "LD_PRELOAD", PATH=path).stdout
    assert preload == f"{prefix.resolve()}/lib/libtcshim.so\n"
    cublas = support.cublas_dir(13) / "libcublas.so.13"
    assert_call_was_seen(run(*command, python, "-c", PROGRAM, cublas, PATH=path))
