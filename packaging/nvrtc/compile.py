"""Compiles a kernel source with the NVRTC on the library path. Other options are passed to it."""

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
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("source", type=Path)
    parser.add_argument("-o", dest="output", type=Path, required=True, help="a .cubin or a .ptx")
    arguments, others = parser.parse_known_args()

    nvrtc = ctypes.CDLL("libnvrtc.so")
    program = ctypes.c_void_p()
    text, name = arguments.source.read_bytes(), os.fsencode(arguments.source)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, name, 0, None, None)
    options = (ctypes.c_char_p * len(others))(*map(os.fsencode, others))
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)
    sys.stderr.buffer.write(fetch(nvrtc, program, "ProgramLog").rstrip(b"\0"))
    if status != 0:
        sys.exit(f"{arguments.source}: NVRTC failed with status {status}")
    if arguments.output.suffix == ".ptx":
        arguments.output.write_bytes(fetch(nvrtc, program, "PTX").rstrip(b"\0"))
    else:
        arguments.output.write_bytes(fetch(nvrtc, program, "CUBIN"))


if __name__ == "__main__":
    main()
