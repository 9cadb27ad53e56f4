"""One rehearsal in this process, on results that the test makes up with NumPy."""

import ctypes
import functools
import json
import types

import numpy as np

import support
from formats import FORMATS
from layouts import blocks, lines_of, matrix_places

CUBLAS, SHIM, REFERENCE = range(3)
CUDA_SOURCES = ["tests/host/ab_stand_in_cuda.c", "tests/host/ab_stand_in_unused.c"]
SHARED = ["-shared", "-fPIC", "-iquote", "shim"]


class Gpu(ctypes.Structure):
    """struct stand_in_gpu."""

    _fields_ = (
        ("microseconds", ctypes.c_double),
        *((name, ctypes.c_int) for name in ("capturing", "faulted", "allocations_left")),
        *((name, ctypes.c_int) for name in ("held", "unsafe_calls")),
    )


@functools.cache
def library():
    shim = support.ROOT / "shim"
    sources = {
        *shim.glob("ab*.c"),
        *shim.glob("problem*.c"),
        shim / "gpu.c",
        shim / "log.c",
        shim / "values.c",
    }
    sources = [*sorted(sources - {shim / "ab_report.c"}), *CUDA_SOURCES, "tests/host/ab_rig.c"]
    flags = [*SHARED, "-pthread", "-Wl,-Bsymbolic"]
    loaded = ctypes.CDLL(str(support.compile_c("libab-rig.so", sources, flags)))
    loaded.rig_compare.restype = ctypes.c_char_p
    return loaded


def gpu():
    return Gpu.in_dll(library(), "stand_in_gpu")


def rounded(values, kind):
    """The nearest values of that type, as float64. Unlike formats.rounded, it never saturates."""
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(FORMATS[kind].dtype).astype(np.float64)


class Matrix:
    """A batch of matrices in "GPU" memory. Values are (batch, rows, columns), before op()."""

    def __init__(self, values, kind, order="col", pad=0, gap=0, pointers=False):
        values = np.asarray(values)
        self.shape = batch, rows, columns = (1, 1, *values.shape)[-3:]
        self.kind, self.order, self.bits = kind, order, FORMATS[kind].bits
        lines, length = lines_of(order, rows, columns)
        self.ld = max(length, 1) + pad
        self.stride = self.ld * lines + gap
        entries = np.arange(batch)[:, None, None] * self.stride
        self.places = entries + matrix_places(order, rows, columns, self.ld)
        used = (batch - 1) * self.stride + (lines - 1) * self.ld + length
        self.bytes = np.full(max(blocks(used * self.bits, 8), 4), 0x5A, np.uint8)
        self.address = self.bytes.ctypes.data
        self.pointers = None
        if pointers:
            starts = [self.address + entry * self.stride * self.bits // 8 for entry in range(batch)]
            self.pointers = np.array(starts, np.uint64)
            self.address = self.pointers.ctypes.data
        self.write(values)

    def write(self, values):
        with np.errstate(over="ignore"):
            codes = np.asarray(values).reshape(self.shape).astype(FORMATS[self.kind].dtype)
        if self.bits >= 8:
            self.bytes.view(codes.dtype)[self.places] = codes
            return
        bits = np.unpackbits(self.bytes, bitorder="little")
        for bit in range(self.bits):
            bits[self.places * self.bits + bit] = codes.view(np.uint8) >> bit & 1
        self.bytes[:] = np.packbits(bits, bitorder="little")

    def pairs(self, key):
        if key == "aux":
            return f"aux={self.kind} aux_ld={self.ld} aux_stride={self.stride}"
        batching = (
            f"{key}_stride={self.stride}" if self.pointers is None else f"{key}_batch=pointers"
        )
        return f"{key}={self.kind} ld{key}={self.ld} {key}_order={self.order} {batching}"


def vector(values, kind="f32"):
    return Matrix(np.reshape(values, (-1, 1)), kind)


def compare(line, buffers, *paths, fatal=False, claimed=False, rescued=True):
    """Each path, in the order cuBLAS, shim, reference, is a dictionary of the values that it writes
    to each buffer, or D's alone, or a status, or a function that returns one of those."""
    calls = [0, 0, 0]
    errors = []
    initial = {name: buffer.bytes.copy() for name, buffer in buffers.items()}

    def run(path):
        calls[path] += 1
        try:
            action = paths[path]() if callable(paths[path]) else paths[path]
            gpu().microseconds += (10, 20, 1000)[path] + 5000 * (calls[path] == 1)
            if isinstance(action, int):
                return action
            for name, values in (action if isinstance(action, dict) else {"d": action}).items():
                buffers[name].write(values)
        except Exception as error:
            errors.append(error)
        return 0

    def address_of(name):
        buffer = buffers.get(name.decode())
        return buffer and buffer.address

    answer = library().rig_compare(
        line.encode(),
        ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(address_of),
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(run),
        *map(ctypes.c_bool, (fatal, claimed, rescued)),
    )
    assert answer.startswith(b"{"), answer
    assert not errors, errors
    assert gpu().held == 0
    assert gpu().unsafe_calls == 0
    record = types.SimpleNamespace(**json.loads(answer), calls=calls)
    record.largest_gap = float(record.largest_gap)
    record.restored = all(np.array_equal(buffers[name].bytes, initial[name]) for name in buffers)
    return record


def problem(a, b, d, more="", transa=False, transb=False, **buffers):
    """The line and the buffers for these three matrices. C is D."""
    batch, m, n = d.shape
    scalars = "" if "scalars=" in more else "scalars=f32"
    compute = "" if "compute=" in more else "compute=32f"
    line = (
        f"m={m} n={n} k={a.shape[1 if transa else 2]} batch={batch} transa={'NT'[transa]} "
        f"transb={'NT'[transb]} {a.pairs('a')} {b.pairs('b')} {d.pairs('c')} {d.pairs('d')} "
        f"{buffers['aux'].pairs('aux') if 'aux' in buffers else ''} {compute} {scalars} {more}"
    )
    return line, {"a": a, "b": b, "c": d, "d": d, **buffers}


def simple(a, b, kind, out, more="", **buffers):
    d = np.zeros((a.shape[0], b.shape[1]))
    return problem(Matrix(a, kind), Matrix(b, kind), Matrix(d, out), more, **buffers)
