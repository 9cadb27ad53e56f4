"""A program that reaches cuBLAS through dlopen and dlsym, with operands in host memory.

    cublas_client.py FOLDER MAJOR CODE

CODE is Python that uses gemm(), matmul() and the rest. Each prints its result as a line of JSON.
"""

import ctypes as c
import json
import struct
import sys

F32, F64, F16, I8, U8, I32, BF16, I4, E4M3, E5M2, E2M1 = 0, 1, 2, 3, 8, 10, 14, 16, 28, 29, 33
EIGHT_BYTES = {8, 10, 11, 12, 13, 14, 17, 18, 19, 20, 21, 23, 24, 29, 30, 36, 39, 40}

folder, major, code = sys.argv[1:]
lt = c.CDLL(f"{folder}/libcublasLt.so.{major}", use_errno=True)
blas = c.CDLL(f"{folder}/libcublas.so.{major}", use_errno=True)


class Handle(c.Structure):
    """As in stand_in_blas.c."""

    _fields_ = (("stream", c.c_void_p), ("pointer_mode", c.c_int), ("math_mode", c.c_int))


class Result(c.Structure):
    _fields_ = (
        ("algorithm", c.c_uint64 * 8),
        ("workspace", c.c_size_t),
        ("state", c.c_int),
        ("rest", c.c_int * 5),
    )


def say(**result):
    print(json.dumps(result), flush=True)


def scalar(value, kind):
    return None if value is None else struct.pack({I32: "i", F16: "e"}.get(kind, "f"), value)


class Output:
    """A few aligned bytes for D, which whoever runs the call signs."""

    def __init__(self):
        self.memory = c.create_string_buffer(512)
        self.address = c.c_void_p(-(-c.addressof(self.memory) // 256) * 256)

    def report(self, status):
        say(status=status, ran_on=c.string_at(self.address).decode())


def gemm(name="cublasGemmEx", *, a=I8, d=None, compute=None, m=64, n=32, k=128, **more):
    """TN unless `op` says otherwise. A and B have addresses that nothing may read."""
    half = "Hgemm" in name
    a = F16 if half else a
    d = d if d is not None else I32 if a == I8 else a
    compute = compute or (64 if half else 72 if d == I32 else 68)
    scalars = {72: I32, 64: F16}.get(compute, F32)
    op = more.get("op", (1, 0))
    size = c.c_int64 if name.endswith("_64") else c.c_int
    output = Output()

    def operand(address, kind, ld, stride):
        return [address, *[kind] * (not half), size(ld), *[c.c_int64(stride)] * ("Strided" in name)]

    handle = Handle(more.get("stream"), more.get("pointer_mode", 0), more.get("math_mode", 0))
    status = getattr(blas, name)(
        None if more.get("null_handle") else c.byref(handle),
        *op,
        *map(size, (m, n, k)),
        scalar(more.get("alpha", 1), scalars),
        *operand(c.c_void_p(0x1000), a, more.get("lda", k if op[0] else m), 100_000),
        *operand(c.c_void_p(0x2000), a, n if op[1] else k, 200_000),
        scalar(more.get("beta", 0), scalars),
        *operand(output.address, d, more.get("ldc", m), 300_000),
        *[size(3)] * ("Batched" in name),
        *[compute, more.get("algorithm", -1)] * ("Gemm" in name),
    )
    output.report(status)


def create(kind, arguments, attributes, is_wide, own_bytes=None):
    """With `own_bytes`, the descriptor lies in that much of the caller's memory."""
    if own_bytes:
        made = c.create_string_buffer(b"\x55" * 1024)
        init = getattr(lt, f"cublasLt{kind}Init_internal")
        assert init(made, c.c_size_t(own_bytes), *arguments) == 0
    else:
        made = c.c_void_p()
        assert getattr(lt, f"cublasLt{kind}Create")(c.byref(made), *arguments) == 0
    for key, value in attributes.items():
        width = 8 if is_wide(key) else 1 if key == 25 else 4
        raw = value.to_bytes(width, "little", signed=True)
        assert getattr(lt, f"cublasLt{kind}SetAttribute")(made, key, raw, c.c_size_t(width)) == 0
    return made


class Lt:
    """TN unless `operation` says otherwise. That and `layouts` hold attributes by their ids."""

    def __init__(self, *, a=I8, b=None, d=None, compute=None, m=64, n=32, k=128, **more):
        b = a if b is None else b
        d = d if d is not None else I32 if a == I8 else a if a in (F16, F32, F64) else BF16
        compute = compute or (72 if d in (I32, I8) else 68)
        self.scalars = more.get("scalars", I32 if d == I32 else F32)
        self.more = more
        operation = {3: 1, 4: 0, **more.get("operation", {})}
        operation_bytes, layout_bytes = more.get("own_bytes", (None, None))
        self.operation = create(
            "MatmulDesc",
            (compute, self.scalars),
            operation,
            EIGHT_BYTES.__contains__,
            operation_bytes,
        )
        shapes = {
            "a": (a, *((k, m) if operation[3] else (m, k))),
            "b": (b, *((n, k) if operation[4] else (k, n))),
            "c": (more.get("c", d), m, n),
            "d": (d, m, n),
        }
        layouts = more.get("layouts", {})
        self.layouts = [
            create(
                "MatrixLayout",
                (kind, c.c_uint64(rows), c.c_uint64(columns), c.c_int64(max(rows, 1))),
                {**layouts.get("all", {}), **layouts.get(key, {})},
                lambda key: key in (2, 3, 4, 6, 7),
                layout_bytes,
            )
            for key, (kind, rows, columns) in shapes.items()
        ]
        self.handle = None if more.get("null_handle") else c.byref(Handle())

    def query(self, name, *arguments):
        """With a stream, it is the function's ForStream form."""
        stream = [c.c_void_p(self.more["stream"])] if "stream" in self.more else []
        function = getattr(lt, f"cublasLtMatmulAlgo{name}{'ForStream' * len(stream)}")
        return function(self.handle, self.operation, *self.layouts, *arguments, *stream)

    def heuristic(self, wanted=4, preference=None):
        wish = create("MatmulPreference", (), preference or {}, lambda key: key in (1, 12))
        results, found = (Result * 4)(), c.c_int(-1)
        status = self.query("GetHeuristic", wish, wanted, results, c.byref(found))
        listed = results[: max(found.value, 0)]
        say(
            status=status,
            algorithms=[x.algorithm[0] if x.algorithm[0] < 256 else "ours" for x in listed],
            workspaces=[x.workspace for x in listed],
            states=[x.state for x in listed],
        )
        return results[0].algorithm

    def check(self, algorithm):
        result = Result(state=-1)
        status = self.query("Check", algorithm, c.byref(result))
        say(status=status, state=result.state, workspace=result.workspace)

    def matmul(self, algorithm=None):
        output = Output()
        a, b, c_layout, d = self.layouts
        status = lt.cublasLtMatmul(
            self.handle,
            self.operation,
            scalar(self.more.get("alpha", 1), self.scalars),
            *(c.c_void_p(0x1000), a, c.c_void_p(0x2000), b),
            scalar(self.more.get("beta", 0), self.scalars),
            *(output.address if self.more.get("in_place") else c.c_void_p(0x3000), c_layout),
            *(output.address, d),
            (c.c_uint64 * 8)(algorithm) if isinstance(algorithm, int) else algorithm,
            *(None, c.c_size_t(0), c.c_void_p(self.more.get("stream"))),
        )
        output.report(status)


def matmul(**problem):
    Lt(**problem).matmul()


exec(code)
