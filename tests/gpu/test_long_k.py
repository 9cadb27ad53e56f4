"""cuBLAS may drop the end of a long sum. No such call may get past, and A/B must not cry wolf."""

import math
import re

import pytest

import launch

pytestmark = pytest.mark.gpu


def test_no_long_sum_loses_its_end():
    done = launch.run(launch.build("long_k"), 5000, 2027)
    assert done.stdout == "0 of 5000 shapes failed\n"
    assert launch.calls(done)["calls"] == 5000
    assert launch.calls(done)["on_cublas"] > 0, "calls that cannot be affected stay with cuBLAS"


@launch.needs("torch", "transformers")
def test_a_gpt2_training_step_raises_no_false_alarm():
    done = launch.run(*launch.script("gpt2_step"), TCSHIM_AB="1")
    alarms = re.findall(r'.*reason="A/B: .*', done.stderr)
    assert not alarms, "\n".join(alarms)
    agreed = re.search(r"A/B calls by verdict: agree: (\d+)$", done.stderr, re.MULTILINE)
    assert agreed, done.stderr
    assert int(agreed[1]) >= 12 * 4 * 3, "three products for each of a layer's four weights"
    assert float(done.stdout.split()[-1]) == pytest.approx(math.log(50257), abs=1)
