"""Kernels on GPUs that they have not been run on: the self-test, and what the log admits."""

import pytest

from harness.case import cases
from harness.runner import over

pytestmark = pytest.mark.gpu

FP8 = cases(a="e4m3", d="f32", shape=(200, 150, 320))


@over(FP8)
def test_a_faulty_kernel_gives_way_to_the_next_family(workers, case):
    outcome = workers["faulty_sm120"].check(case)
    assert outcome.logged("arch") == "portable"
    assert "failed its self-test" in outcome.log


@over(FP8, cases(shape=(200, 150, 320)))
def test_the_last_family_gives_way_to_the_reference_kernel(workers, case):
    outcome = workers["faulty_sm86"].check(case, tensor_cores=False)
    assert outcome.logged("kernel") == "reference"
    assert "failed its self-test" in outcome.log


@over(FP8)
def test_the_log_says_when_an_instruction_is_modelled(workers, case):
    assert "software model" in workers["sm120"].check(case).log
    assert "software model" not in workers["sm89"].check(case).log
