"""alpha, beta, the scales of every tensor, amax and block-quantised outputs."""

import pytest

from harness.case import NARROW_FLOATS, cases
from harness.gemm import SCALE_MODES
from harness.runner import over

pytestmark = pytest.mark.gpu

SQUARE, ODD, TALL, WIDE = (256, 136, 640), (131, 67, 259), (300, 6, 416), (6, 300, 416)


def scaled(modes, **fields):
    return [case for mode in modes for case in cases(a_scale=mode, b_scale=mode, **fields)]


@over(
    cases(api=["ex", "lt"], pointer_mode=["host", "device"], alpha=-3, beta=[0, 2]),
    cases(a=["i8", "bf16"], pointer_mode=["vectors", "vector_host"], beta=2, shape=[ODD, WIDE]),
    cases(a=["i8", "bf16"], pointer_mode="vector_zero", c_place=["in_place", "null"]),
    cases(a="bf16", pointer_mode=["device", "vectors", "vector_host"], beta=[0, 0.5], batch=3),
    cases(a="bf16", pointer_mode="vectors", beta=2, orders=("row", "row", "row")),
)
def test_pointer_modes(ours, case):
    ours.check(case)


@over(cases(a="f16", data="nan", alpha=0, beta=[0, 2], pointer_mode=["host", "device"]))
def test_zero_alpha_hides_nan(ours, case):
    ours.check(case, tensor_cores=False)


@over(
    cases(a="e4m3", a_scale=["", *SCALE_MODES], b_scale=["", *SCALE_MODES], shape=(136, 132, 400)),
    scaled(SCALE_MODES, a="e4m3", op=["TN", "NT"], shape=[SQUARE, ODD, TALL, WIDE]),
    scaled(SCALE_MODES, a=["i8", "i4"], d="f32", shape=ODD),
    scaled(["scalar", "outer", "vec128", "blk128"], a=["f16", "bf16"], d="f32", shape=ODD),
    scaled(["vec16", "vec32"], a=list(NARROW_FLOATS), d="bf16", shape=[SQUARE, TALL]),
    scaled(["vec16", "vec32"], a="e2m1", b="e4m3", shape=[ODD, WIDE]),
    scaled(["vec32", "vec128"], a="e4m3", shape=[(72, 72, 8200), (72, 4, 8200)]),
    scaled(["outer", "vec32"], a="e4m3", orders=("row", "row", "row"), shape=ODD),
    scaled(["vec16"], a="e2m1", d="bf16", pointer_mode="device", alpha=0.37, epilogue="bias"),
    cases(a="e2m1", b="bf16", a_scale=["vec16", "vec32"], shape=[SQUARE, TALL]),
)
def test_input_scales(ours, case):
    ours.check(case)


@over(scaled(["vec16", "vec32"], a=["f16", "bf16"], d="f32", shape=ODD))
def test_scaled_values_that_no_tensor_core_type_holds(ours, case):
    ours.check(case, tensor_cores=False)


@over(
    scaled(SCALE_MODES, a="e4m3", batch=3, batching=["strided", "shared_a"], shape=[ODD, TALL]),
    scaled(["scalar", "vec32", "per_batch"], a="e2m1", batch=3, batching="pointers", shape=ODD),
)
def test_input_scales_in_batches(ours, case):
    ours.check(case)


MX = {"a": ["e4m3", "e2m1"], "shape": [(136, 72, 256), (264, 8, 256)]}


@over(
    scaled(["vec32"], a_exponents=(0,), b_exponents=(254,), **MX),
    scaled(["vec32"], a_exponents=(254, 253), b_exponents=(0, 1), **MX),
    scaled(["vec32"], a_exponents=(0, 127, 127), **MX),
    scaled(["vec32"], a_exponents=(255, *[127] * 15), b_exponents=(255, *[126] * 15), **MX),
    scaled(["vec32"], a_exponents=(97, 112, 127, 157), b_exponents=(97, 127, 140, 157), **MX),
)
def test_extreme_mx_scales(ours, case):
    ours.check(case, tensor_cores=False)


WORTH_FOLDING = {"shape": (1024, 1024, 8192), "d": "f32"}


@over(
    scaled(["vec32"], a=["e2m1", "e3m2", "e2m3"], a_exponents=(120, 124, 128), **WORTH_FOLDING),
    scaled(["vec32"], a="e2m1", a_exponents=(100, 127, 140), **WORTH_FOLDING),
)
def test_mx_scales_that_may_be_folded_into_fp8(workers, case):
    """Within the span that FP8 holds, and past it."""
    workers["force"].check(case)


@over(
    cases(a="e4m3", c_scale=["scalar", "per_batch"], beta=0.5, batch=2, shape=[ODD, TALL]),
    cases(a="e4m3", c=["e4m3", "e2m1"], c_scale=["vec16", "vec32"], beta=8, batch=2, shape=ODD),
    cases(a="e4m3", d=["e4m3", "bf16"], d_scale=["scalar", "per_batch"], batch=2, amax=True),
    cases(a="e4m3", d="e5m2", amax=True, shape=[SQUARE, ODD, TALL, WIDE, (16, 16, 9000)]),
    cases(a="i8", d="f32", amax=True, alpha=-1, epilogue=["relu", "gelu_bias"], shape=ODD),
)
def test_output_scales_and_amax(ours, case):
    ours.check(case)


@over(
    cases(
        a="f16",
        d="f32",
        amax=True,
        epilogue=["dgelu_bgrad", "bgrada", "bgradb"],
        shape=[(0, 40, 70), (40, 0, 70)],
    )
)
def test_an_empty_output_still_has_an_amax_and_gradients(workers, case):
    workers["force"].check(case, tensor_cores=False)


@over(
    cases(a="e4m3", d=["e4m3", "e5m2", "e2m1"], d_out_scale="vec32", shape=[SQUARE, ODD, TALL]),
    cases(a="e2m1", d=["e2m1", "e4m3"], d_out_scale="vec16", d_scale="scalar", shape=[SQUARE, ODD]),
    scaled(["vec32"], a="e4m3", d="e4m3", d_out_scale="vec32", alpha=2, beta=1, batch=[1, 2]),
    scaled(["vec16"], a="e2m1", d="e2m1", d_out_scale="vec16", alpha=2, beta=1, batch=[1, 2]),
    cases(d="e2m1", d_out_scale=["vec16", "vec32"], alpha=[0, 1e-3], epilogue="relu", amax=True),
)
def test_block_quantised_outputs(ours, case):
    ours.check(case, tensor_cores=case.alpha != 0)
