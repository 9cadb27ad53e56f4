"""The real library and command, on a machine whose driver, cuBLAS and kernels are stand-ins."""

import functools
import os
import sys

import front
import support
from ab_rig import CUDA_SOURCES, SHARED

SHIM = support.ROOT / "shim"
VERSION = '-DTCSHIM_VERSION="0.0.0"'
HOST_GEMM = ["tests/host/ab_host_gemm.c", SHIM / "values.c", SHIM / "problem_shape.c"]


def sources(*stems):
    return sorted(path for stem in stems for path in SHIM.glob(f"{stem}*.c"))


def tool_sources():
    shared = sources("problem", "driver", "loader", "rules_table")
    return sorted(support.ROOT.glob("tools/*.c")) + shared


def shared_library(path, files, *flags):
    soname = f"-Wl,-soname,{os.path.basename(path)},-rpath,$ORIGIN"
    return support.compile_c(f"ab-machine/{path}", files, [*SHARED, soname, *flags])


@functools.cache
def folder():
    cuda = shared_library("libcuda.so.1", CUDA_SOURCES)
    versioned = "-Wl,--default-symver,-Bsymbolic"
    lt = shared_library(
        "libcublasLt.so.13",
        ["tests/host/ab_stand_in_lt.c", *HOST_GEMM],
        *("-DRELEASE=130100", versioned, cuda),
    )
    shared_library("libcublas.so.13", ["tests/host/ab_stand_in_blas.c"], versioned, lt)
    kernels = ["tests/host/ab_stand_in_kernels.c", HOST_GEMM[0]]
    shared_library(
        "libtcshim.so",
        [
            *sources(*front.PARTS, "ab", "values", "driver"),
            SHIM / "gpu.c",
            SHIM / "hook.S",
            *kernels,
        ],
        *("-fvisibility=hidden", VERSION, "-pthread", "-ldl", cuda),
        f"-Wl,-z,defs,--version-script={SHIM}/exports.map",
    )
    flags = [VERSION, "-pthread", "-ldl"]
    return support.compile_c("ab-machine/tcshim", tool_sources(), flags).parent


def environment(**variables):
    return support.environment({"LD_LIBRARY_PATH": folder()} | variables, ("TCSHIM_", "LD_"))


def tcshim(*arguments, stdin="", command=None, **variables):
    words = command or folder() / "tcshim", *arguments
    return support.run(words, environment(**variables), input=stdin)


PRELUDE = """
import ctypes as c, os, struct
blas, handle = c.CDLL("libcublas.so.13"), c.c_void_p()
blas.cublasCreate_v2(c.byref(handle))

def gemm(k, kind=2, beta=0, m=4, transa=0):
    '''Ones in FP16 (2) or INT8 (3). Returns the first element of D, which starts as 1.'''
    one, form, out, compute = (b"\\1", "i", 10, 72) if kind == 3 else (b"\\0\\x3c", "f", 0, 68)
    ones = one * (max(m, 4) * k)
    d = c.create_string_buffer(struct.pack(form, 1) * (m * 4))
    blas.cublasGemmEx(handle, transa, 0, m, 4, k, struct.pack(form, 1), ones, kind,
                      k if transa else m, ones, kind, k, struct.pack(form, beta),
                      d, out, m, compute, -1)
    return struct.unpack_from(form, d)[0]
"""


def program(code):
    """A cuBLAS program: Python in which gemm(k) multiplies ones."""
    return [sys.executable, "-S", "-c", PRELUDE + code]
