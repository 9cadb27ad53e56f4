"""Input and output types."""

import pytest

from harness.case import INTEGERS, NARROW_FLOATS, cases
from harness.runner import MAIN_LOOPS, over

pytestmark = pytest.mark.gpu

INPUTS = [*INTEGERS, *NARROW_FLOATS, "f16", "bf16"]
OUTPUTS = ["i32", "i8", "f32", "f16", "bf16", "e4m3", "e5m2", "e2m1"]
SQUARE, SKINNY = (136, 72, 288), (264, 8, 288)


@over(cases(a=INPUTS, b=INPUTS, shape=[SQUARE, SKINNY]))
def test_every_pair_of_inputs(ours, case):
    ours.check(case)


NARROW = [*INTEGERS, *NARROW_FLOATS]


@over(
    cases(a=NARROW, data="codes_a", shape=[(256, 72, 64), (256, 8, 64)]),
    cases(a=NARROW, data="codes_b", shape=[(72, 256, 64), (8, 256, 64)], op="NT"),
    cases(a=NARROW, b=["f16", "bf16"], data="codes_a", shape=(256, 72, 64)),
    cases(a="f16", data="codes_a", shape=(65536, 2, 1)),
)
def test_every_code(ours, case):
    ours.check(case)


@over(
    cases(a=["e4m3", "e5m2", "f16", "bf16"], data="nan", shape=[SQUARE, SKINNY], op="NN"),
    cases(a=["f16", "bf16"], data="infinity", d=["f32", "f16", "e5m2", "i8"]),
    cases(a="bf16", data="nan", d=OUTPUTS, amax=True),
    cases(a="bf16", data="nan", epilogue=["relu", "gelu", "relu_aux"]),
)
def test_nan_and_infinity_propagate(ours, case):
    ours.check(case)


@over(
    cases(a="i8", d=OUTPUTS, compute="32f", alpha=1e-4, shape=[SQUARE, SKINNY], beta=[0, 0.5]),
    cases(a="e4m3", d=OUTPUTS, alpha=0.25, shape=(131, 67, 96)),
    cases(a="bf16", c=OUTPUTS, d="f32", beta=0.5),
    cases(api="ex", a=["i8", "e4m3"], d=["f32", "bf16"], op="NN", beta=1),
    cases(d=["i8", "bf16"], compute="32i", scalars="f32", alpha=1e-3),
)
def test_outputs(ours, case):
    ours.check(case)


@over(
    cases(d=OUTPUTS, compute="32f", data="small", alpha=[0.5, 0.25, 2.0**26], exact=True),
    cases(d=["f16", "e4m3", "e5m2"], data="small", alpha=[2.0**-11, 2.0**-27], exact=True),
)
def test_ties_saturation_and_subnormal_outputs(ours, case):
    ours.check(case)


@over(
    cases(a="u8", d=["f32", "i32"], data="largest", shape=[(72, 72, 34000), (72, 2, 34000)]),
    cases(alpha=2**31 - 1, beta=-(2**31)),
)
def test_sums_past_int32_wrap_only_in_int32(ours, case):
    ours.check(case)


POWERS = [2**exponent for exponent in range(7, 15)]
POPCOUNTS = ["xor", "and"]


@over(
    cases(a="b1", compute=POPCOUNTS, shape=[(72, 66, k + e) for k in POWERS for e in (-1, 0, 1)]),
    cases(a="b1", compute=POPCOUNTS, op=["NN", "NT", "TT"], shape=(131, 67, 1001), api="ex"),
    cases(a="b1", compute=POPCOUNTS, shape=[(1024, 1024, 1024), (700, 3, 515), (1, 1, 1)]),
    cases(a="b1", compute=POPCOUNTS, alpha=-2, beta=3, batch=3, gap=5, pad=3, epilogue="bias"),
    cases(a="b1", compute=POPCOUNTS, data="ones", shape=(128, 128, 4096)),
)
def test_one_bit(ours, case):
    ours.check(case)


@over(
    cases(a="f32", compute="32f_fast_tf32", op=["TN", "NT"], shape=[SQUARE, SKINNY, (67, 69, 71)]),
    cases(a="f16", d="f16", compute="16f", api=["ex", "lt"], alpha=0.5, beta=2),
    cases(a="f16", d="f16", compute="16f", pointer_mode=["device", "vectors"], alpha=0.5, beta=2),
    cases(a="e4m3", b=["e4m3", "e5m2"], fast=True, shape=(136, 72, 2048)),
)
def test_compute_types(ours, case):
    ours.check(case)


@over(
    cases(a="f32", compute=["32f", "32f_fast_16f", "32f_fast_16bf"], op="NN"),
    cases(compute="32i_pedantic"),
)
def test_compute_types_that_may_leave_the_tensor_cores(ours, case):
    ours.check(case, tensor_cores=False)


@over(
    cases(a=["f32", "bf16", "e4m3"], compute="32f_pedantic"),
    cases(a="f16", d="f16", compute="16f_pedantic"),
)
def test_pedantic_floats_stay_off_the_tensor_cores(ours, case):
    outcome = ours.check(case, tensor_cores=False)
    outcome.require(not outcome.launched(*MAIN_LOOPS), "a tensor-core kernel ran")
