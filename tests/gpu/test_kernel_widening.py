"""Narrow floats that a wgmma kernel reads as they lie. On few SMs, that pays at small sizes."""

import pytest

from harness.case import NARROW_FLOATS, cases
from harness.runner import over

pytestmark = pytest.mark.gpu

# With a pad of 30, the lines of each are aligned.
RAGGED = [(601, 1, 994), (517, 29, 1314), (777, 61, 866), (1031, 125, 1090)]


def thin(a="e2m1", scale="vec16", **fields):
    defaults = {"b_scale": scale, "shape": (640, 24, 1024), "sm_count": 1}
    return cases(a=a, a_scale=scale, **defaults | fields)


@over(
    thin(shape=RAGGED, pad=30, d=["f32", "bf16"]),
    thin(["e2m1", "e4m3"], "vec32", shape=RAGGED, pad=30),
    thin(list(NARROW_FLOATS), "vec32"),
    thin(["e2m1", "e5m2"], "", b=["bf16", "i8"]),
    thin(b="bf16", b_scale="", op=["TN", "TT"]),
    thin(["e4m3", "e5m2"], "vec32", data=["nan", "codes_a"]),
    thin(shape=(256, 8, 8192), sm_count=4),
    thin(batch=3, batching=["strided", "shared_a", "shared_b"]),
    thin(d="bf16", beta=2, epilogue=["gelu_bias", "relu_aux"], amax=True),
)
def test_widened_operands(workers, case):
    outcome = workers["force"].check(case)
    if outcome.logged("arch") == "sm90":
        outcome.require("widening" in outcome.logged("kernel"), "no widening kernel ran")
