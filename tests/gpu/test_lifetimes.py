"""Contexts, threads, processes and graphs come and go. The program checks its own results."""

import pytest

import launch

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "scenario",
    [
        "contexts",
        "reset",
        "default_streams",
        "forks",
        "exit_in_flight",
        "concurrent_graphs",
        "nested_graphs",
    ],
)
def test_rescued_calls_stay_right(scenario):
    done = launch.run(launch.build("lifetimes", "job"), scenario)
    calls = launch.calls(done)
    assert calls["on_shim"] == calls["calls"] > 0, done.stderr
    assert "slow:" not in done.stderr, "a call got no scratch memory"
