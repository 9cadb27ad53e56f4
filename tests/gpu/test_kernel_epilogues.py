"""Epilogues, against the oracle and against cuBLAS itself."""

import pytest

from harness.case import cases
from harness.gemm import EPILOGUES
from harness.runner import over

pytestmark = pytest.mark.gpu

EVERY = list(EPILOGUES)
ODD, TALL, WIDE = (131, 67, 259), (300, 6, 128), (6, 300, 128)


@over(
    cases(
        epilogue=EVERY, a="bf16", d="bf16", alpha=0.125, shape=[(256, 128, 128), ODD, TALL, WIDE]
    ),
    cases(epilogue=EVERY, a="f16", alpha=0.125, beta=2, op="NT", batch=3, gap=3, shape=ODD),
    cases(epilogue=EVERY, a="e4m3", d="f16", a_scale="scalar", b_scale="outer", alpha=0.125),
    cases(epilogue=EVERY, a="f16", alpha=0.125, orders=("row", "row", "row"), shape=ODD),
    cases(epilogue=["relu_aux_bias", "dgelu_bgrad", "bgradb"], a="f16", shape=(72, 40, 6000)),
    cases(epilogue=["relu_bias", "gelu_bias"], d=["i8", "f32", "bf16"], alpha=1e-3),
    cases(epilogue=["relu", "bias"], alpha=-2, beta=3, shape=[ODD, TALL]),
)
def test_epilogues(ours, case):
    ours.check(case)


@over(
    cases(epilogue=["bias", "drelu_bgrad", "bgrada"], a="e4m3", bias=["f32", "f16", "bf16"]),
    cases(epilogue=["gelu_aux", "dgelu"], a="e4m3", aux=["f32", "f16", "bf16", "e4m3"], alpha=0.1),
    cases(
        epilogue="gelu_aux_bias",
        a="e4m3",
        d="e4m3",
        aux="e4m3",
        aux_scale=["scalar", "per_batch"],
        aux_amax=True,
        d_scale="scalar",
        amax=True,
        batch=2,
    ),
)
def test_bias_and_aux_types(ours, case):
    ours.check(case)


@over(cases(epilogue="relu_aux", a="f16", data="small", exact=True))
def test_relu_mask_is_clear_at_zero(ours, case):
    ours.check(case)


SHAPE = (256, 128, 384)
FP8 = {"a": "e4m3", "a_scale": "scalar", "b_scale": "scalar", "shape": SHAPE, "alpha": 0.125}
FORWARD = [name for name in EVERY if "bgrad" not in name and name[:5] not in ("drelu", "dgelu")]


@over(
    cases(epilogue=EVERY, a="f16", d="f16", op="NT", shape=SHAPE),
    cases(epilogue=EVERY, a="f32", op="NT", shape=SHAPE),
    cases(epilogue=FORWARD, a="bf16", d="bf16", alpha=0.125, beta=2, batch=2, shape=SHAPE),
    cases(epilogue=["bias", "relu_bias", "gelu_aux_bias"], d="bf16", beta=2, **FP8),
    cases(d="e4m3", d_scale="scalar", amax=True, beta=[0, 2], epilogue=["default", "bias"], **FP8),
    cases(a="e4m3", d="bf16", a_scale="outer", b_scale="outer", shape=SHAPE),
    cases(a="e4m3", d="bf16", a_scale="vec128", b_scale=["vec128", "blk128"], shape=SHAPE),
    cases(d="i8", compute="32i", scalars="f32", alpha=0.5, data="small", exact=True, shape=SHAPE),
    cases(a="f16", pointer_mode=["device", "vector_host"], beta=2, shape=SHAPE),
    cases(a="f16", c_place="apart", beta=2, batch=3, batching=["pointers", "shared_b"]),
)
def test_cublas_means_the_same(workers, case):
    """Both must lie in the oracle's range. cuBLAS may round to 16 bits on the way."""
    workers["force"].check(case, tensor_cores=case.a != "f32")
    theirs = workers["cublas"].run(case)
    if theirs.status != 0:
        pytest.skip("cuBLAS refuses this call")
    theirs.require_right(rounding=2.0**-7)
