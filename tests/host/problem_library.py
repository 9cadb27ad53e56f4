"""The problem struct's own sources as a library, and lines as dictionaries."""

import ctypes
import functools

import support

VALID, INVALID, UNSUPPORTED = range(3)
ROLES = ["a", "b", "c", "d", "aux"]
PROBLEM_BYTES = 1024  # more than the struct needs
LINE_BYTES = 2048
OBJECTION_BYTES = 160

PLAIN = {
    **{"m": 64, "n": 48, "k": 32, "a": "i8", "b": "i8", "c": "i32", "d": "i32"},
    **{"lda": 64, "ldb": 32, "ldc": 64, "ldd": 64, "compute": "32i", "scalars": "i32"},
}


class ParseError(Exception):
    pass


@functools.cache
def library():
    sources = sorted((support.ROOT / "shim").glob("problem*.c"))
    loaded = ctypes.CDLL(str(support.compile_c("libproblem.so", sources, ["-shared", "-fPIC"])))
    loaded.problem_parse.restype = ctypes.c_bool
    for name in ("problem_hash", "entry_bytes", "strided_bytes", "scale_bytes"):
        getattr(loaded, name).restype = ctypes.c_int64
    return loaded


def line_of(pairs):
    return " ".join(f"{key}={value}" for key, value in pairs.items())


def pairs_of(line):
    return dict(pair.split("=") for pair in line.split())


def parse(line):
    """Takes a dictionary, text or bytes."""
    text = line_of(line) if isinstance(line, dict) else line
    problem = ctypes.create_string_buffer(PROBLEM_BYTES)
    why = ctypes.create_string_buffer(OBJECTION_BYTES)
    if not library().problem_parse(text.encode() if isinstance(text, str) else text, problem, why):
        raise ParseError(why.value.decode(errors="replace"))
    return problem


def printed(problem):
    line = ctypes.create_string_buffer(LINE_BYTES)
    library().problem_print(problem, line)
    return line.value.decode()


def hashed(line):
    return library().problem_hash(parse(line))


def check(line, has_data=True):
    why = ctypes.create_string_buffer(OBJECTION_BYTES)
    return library().problem_check(parse(line), has_data, why), why.value.decode()
