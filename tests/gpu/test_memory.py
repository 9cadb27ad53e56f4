"""Tests that fill the GPU's memory or measure it, and so run one at a time."""

import pytest

import launch
from support import figures

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

MIB = 1 << 20


def test_100000_calls_from_16_threads_are_right_and_leak_nothing():
    done = launch.run(launch.build("threads", "job"))
    calls = launch.calls(done)
    assert calls["on_shim"] == calls["calls"] >= 100_000, done.stderr
    host_used, gpu_free = figures("host_used", done), figures("gpu_free", done)
    # The driver's queues and the pool may still grow a little after the first rounds.
    assert host_used[-1] - host_used[1] < 16 * MIB, done.stdout
    assert gpu_free[1] - gpu_free[-1] < 128 * MIB, done.stdout


def test_calls_are_right_with_memory_full_and_fast_again_after():
    done = launch.run(launch.build("memory_full", "job"), TCSHIM_LOG="call")
    assert launch.calls(done)["on_shim"] == 9
    last_calls = launch.kernels(done.stderr.partition("memory is free")[2])
    assert ["pack" in names for names in last_calls] == [True] * 3, done.stderr


@pytest.mark.parametrize("family", ["own", "sm86"])
def test_huge_problems_are_right_and_keep_within_the_scratch_bound(family):
    done = launch.run(launch.build("huge"), **launch.on_family(family))
    if "too little memory" in done.stdout:
        pytest.skip("needs 10 GiB of GPU memory")
    assert "slow:" not in done.stderr
    code_and_rounding = 96 * MIB
    assert max(figures("took", done)) <= 512 * MIB + code_and_rounding, done.stdout
