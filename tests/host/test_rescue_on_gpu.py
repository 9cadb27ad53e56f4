"""As on an RTX 3090 with CUDA 11.2: cuBLAS refuses plain INT8, and the sm86 kernel runs it."""

import pytest

import front
from gpu_turns import take_turn
from support import TEST_LIBRARY

PROGRAM = """
import array, operator, random
cuda = c.CDLL("libcuda.so.1")
def check(status):
    assert status == 0, status
def upload(data):
    address = c.c_void_p()
    check(cuda.cuMemAlloc_v2(c.byref(address), c.c_size_t(len(data))))
    check(cuda.cuMemcpyHtoD_v2(address, data, c.c_size_t(len(data))))
    return address

context = c.c_void_p()
check(cuda.cuInit(0))
check(cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0))
check(cuda.cuCtxSetCurrent(context))

m, n, k = 160, 144, 128
random.seed(1)
a, b = (array.array("b", random.randbytes(rows * k)) for rows in (m, n))
d = upload(bytes(4 * m * n))
status = blas.cublasGemmEx(
    c.byref(Handle()), 1, 0, m, n, k, scalar(1, I32), upload(a.tobytes()), I8, k,
    upload(b.tobytes()), I8, k, scalar(0, I32), d, I32, m, 72, -1)
got = (c.c_int32 * (m * n))()
check(cuda.cuMemcpyDtoH_v2(got, d, c.c_size_t(4 * m * n)))
wanted = [sum(map(operator.mul, a[i * k : (i + 1) * k], b[j * k : (j + 1) * k]))
          for j in range(n) for i in range(m)]
say(status=status, wrong=sum(map(operator.ne, got, wanted)))
"""


@pytest.mark.gpu
def test_the_call_that_cuda_11_2_refuses():
    with take_turn():
        outcome = front.run_program(front.client(PROGRAM), [TEST_LIBRARY], TCSHIM_ARCH="sm86")
    assert outcome.results == [{"status": 0, "wrong": 0}]
    wanted = {"path": "shim", "arch": "sm86", "refusal": "NOT_SUPPORTED"}
    assert wanted.items() <= outcome.call.items()
