"""A process that takes calls from a socket, makes them, and sends back what memory then holds.

It is run as a script, under LD_PRELOAD, and reaches cuBLAS as ctypes programs do. A call is the
namespace that gemm.py builds. Any CUDA error ends the process, since the context is then lost.
"""

import contextlib
import ctypes
import sys
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from multiprocessing.connection import Connection
from pathlib import Path

WORKSPACE_BYTES = 32 << 20
IMAGE_BYTES = 96 << 20
NOT_SUPPORTED = 15


class Refusal(Exception):
    pass


def require(status):
    if status != 0:
        raise RuntimeError(f"status {status}")


def accept(status):
    if status != 0:
        raise Refusal(status)


def create(function, *arguments):
    made = c_void_p()
    require(function(byref(made), *arguments))
    return made


def scalar(value):
    """Bytes are on the host; anything else is a device address or null."""
    return value if isinstance(value, bytes) else c_void_p(value)


class Gpu:
    def __init__(self, cublas):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.lt = ctypes.CDLL(str(cublas.with_name(cublas.name.replace("cublas", "cublasLt"))))
        self.blas = ctypes.CDLL(str(cublas))
        require(self.cuda.cuInit(0))
        require(self.cuda.cuCtxSetCurrent(create(self.cuda.cuDevicePrimaryCtxRetain, 0)))
        # Non-blocking, so that nothing orders it against work put on the wrong stream.
        self.stream = create(self.cuda.cuStreamCreate, 1)
        self.handle = create(self.blas.cublasCreate_v2)
        self.lt_handle = create(self.lt.cublasLtCreate)
        # The workspace ends where the image's first guard band begins.
        memory = create(self.cuda.cuMemAlloc_v2, c_size_t(WORKSPACE_BYTES + IMAGE_BYTES))
        self.base = memory.value + WORKSPACE_BYTES

    def workspace(self, call):
        address = self.base - call.workspace if call.workspace else None
        return c_void_p(address), c_size_t(call.workspace)

    def gemm_ex(self, call):
        require(self.blas.cublasSetStream_v2(self.handle, self.stream))
        require(self.blas.cublasSetWorkspace_v2(self.handle, *self.workspace(call)))
        require(self.blas.cublasSetPointerMode_v2(self.handle, call.pointer_mode))
        size = c_int64 if call.api == "ex_64" else c_int

        def operand(x):
            stride = [c_int64(x.stride)] if call.api == "strided" else []
            return c_void_p(x.address), x.type, size(x.ld), *stride

        function = {
            "ex": "cublasGemmEx",
            "ex_64": "cublasGemmEx_64",
            "strided": "cublasGemmStridedBatchedEx",
            "batched": "cublasGemmBatchedEx",
        }[call.api]
        arguments = (
            *(self.handle, call.transa, call.transb, size(call.m), size(call.n), size(call.k)),
            *(scalar(call.alpha), *operand(call.a), *operand(call.b)),
            *(scalar(call.beta), *operand(call.d)),
            *([call.batch] if "Batched" in function else []),
            *(call.compute, -1),
        )
        accept(getattr(self.blas, function)(*arguments))

    def describe(self, cleanup, kind, arguments, attributes):
        made = create(getattr(self.lt, f"cublasLt{kind}Create"), *arguments)
        cleanup.callback(getattr(self.lt, f"cublasLt{kind}Destroy"), made)
        setter = getattr(self.lt, f"cublasLt{kind}SetAttribute")
        for attribute, value in attributes.items():
            require(setter(made, attribute, value, c_size_t(len(value))))
        return made

    def layout(self, cleanup, x, batch):
        attributes = {1: c_int(x.order), 5: c_int(batch), 6: c_int64(x.stride)}
        if x.batch_mode:
            attributes[8] = c_int(x.batch_mode)
        arguments = x.type, c_uint64(x.rows), c_uint64(x.columns), c_int64(x.ld)
        values = {attribute: bytes(value) for attribute, value in attributes.items()}
        return self.describe(cleanup, "MatrixLayout", arguments, values)

    def heuristic(self, cleanup, call, operation, layouts):
        wishes = {1: bytes(c_uint64(call.workspace))}
        for attribute, x in enumerate((call.a, call.b, call.c, call.d), 5):
            wishes[attribute] = bytes(c_int((x.address | 256) & -(x.address | 256)))
        preference = self.describe(cleanup, "MatmulPreference", (), wishes)
        result, count = (c_uint64 * 12)(), c_int()
        accept(
            self.lt.cublasLtMatmulAlgoGetHeuristic(
                self.lt_handle, operation, *layouts, preference, 1, result, byref(count)
            )
        )
        accept(0 if count.value else NOT_SUPPORTED)
        return result

    def matmul(self, call):
        with contextlib.ExitStack() as cleanup:
            modes = {2: call.pointer_mode, 3: call.transa, 4: call.transb}
            attributes = {key: bytes(c_int(x)) for key, x in modes.items()} | call.attributes
            types = call.compute, call.scalar_type
            operation = self.describe(cleanup, "MatmulDesc", types, attributes)
            matrices = call.a, call.b, call.c, call.d
            layouts = [self.layout(cleanup, x, call.batch) for x in matrices]
            algo = self.heuristic(cleanup, call, operation, layouts) if call.api == "lt" else None
            a, b, c, d = zip((c_void_p(x.address) for x in matrices), layouts, strict=True)
            arguments = operation, scalar(call.alpha), *a, *b, scalar(call.beta), *c, *d, algo
            accept(
                self.lt.cublasLtMatmul(
                    self.lt_handle, *arguments, *self.workspace(call), self.stream
                )
            )

    def gemm(self, call):
        try:
            (self.matmul if call.api.startswith("lt") else self.gemm_ex)(call)
        except Refusal as refusal:
            return refusal.args[0]
        return 0

    def upload(self, call, image):
        if call.workspace:
            address, size = self.workspace(call)
            require(self.cuda.cuMemsetD8Async(address, 0xFF, size, self.stream))
        size = c_size_t(len(image))
        require(self.cuda.cuMemcpyHtoDAsync_v2(c_void_p(self.base), image, size, self.stream))

    def replay(self, call, image):
        """Captures before the data is there, and replays a clone after the original is gone."""
        require(self.cuda.cuStreamBeginCapture_v2(self.stream, 0))
        status = self.gemm(call)
        graph = c_void_p()
        require(self.cuda.cuStreamEndCapture(self.stream, byref(graph)))
        clone = create(self.cuda.cuGraphClone, graph)
        require(self.cuda.cuGraphDestroy(graph))
        executable = create(self.cuda.cuGraphInstantiateWithFlags, clone, c_uint64(0))
        for _ in range(2):
            self.upload(call, image)
            require(self.cuda.cuGraphLaunch(executable, self.stream))
        require(self.cuda.cuStreamSynchronize(self.stream))
        require(self.cuda.cuGraphExecDestroy(executable))
        require(self.cuda.cuGraphDestroy(clone))
        return status

    def run(self, call, image):
        assert len(image) <= IMAGE_BYTES and call.workspace <= WORKSPACE_BYTES
        if call.graph:
            status = self.replay(call, image)
        else:
            self.upload(call, image)
            status = self.gemm(call)
        after, size = ctypes.create_string_buffer(len(image)), c_size_t(len(image))
        require(self.cuda.cuMemcpyDtoHAsync_v2(after, c_void_p(self.base), size, self.stream))
        require(self.cuda.cuStreamSynchronize(self.stream))
        return status, after.raw


def main():
    connection = Connection(int(sys.argv[1]))
    gpu = Gpu(Path(sys.argv[2]))
    connection.send(gpu.base)
    with contextlib.suppress(EOFError):
        while True:
            connection.send(gpu.run(*connection.recv()))


if __name__ == "__main__":
    main()
