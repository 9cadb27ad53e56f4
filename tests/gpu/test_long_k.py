"""cuBLAS may drop the end of a long sum. No such call may get past."""

import pytest

import launch

pytestmark = pytest.mark.gpu


def test_no_long_sum_loses_its_end():
    done = launch.run(launch.build("long_k"), 5000, 2027)
    assert done.stdout == "0 of 5000 shapes failed\n"
    assert launch.calls(done)["calls"] == 5000
    assert launch.calls(done)["on_cublas"] > 0, "calls that cannot be affected stay with cuBLAS"
