"""Compiles a kernel source to a cubin with the NVRTC of a toolkit that has no nvcc."""

import argparse
import ctypes
import os
import sys
from pathlib import Path


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, product: str) -> bytes:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{product}Size"](program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{product}"](program, buffer)
    return buffer.raw


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libnvrtc.so")
    parser.add_argument("source", type=Path)
    parser.add_argument("cubin", type=Path)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for NVRTC")
    arguments = parser.parse_args()

    nvrtc = ctypes.CDLL(arguments.library)
    program = ctypes.c_void_p()
    text, name = arguments.source.read_bytes(), os.fsencode(arguments.source)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, name, 0, None, None)
    options = (ctypes.c_char_p * len(arguments.options))(*map(os.fsencode, arguments.options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)
    sys.stderr.buffer.write(fetch(nvrtc, program, "ProgramLog").rstrip(b"\0"))
    if status != 0:
        sys.exit(f"{arguments.source}: NVRTC failed with status {status}")
    arguments.cubin.write_bytes(fetch(nvrtc, program, "CUBIN"))


if __name__ == "__main__":
    main()
