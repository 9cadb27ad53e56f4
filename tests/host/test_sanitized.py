"""The host side under ASan, UBSan and TSan: threads, forks, graphs and a driver that fails."""

import pytest

import front
from sanitized import ADDRESS, NONE, THREAD, run
from support import figures

OUT_OF_MEMORY, UNSUPPORTED_PTX_VERSION, NO_BINARY_FOR_GPU, OUT_OF_RESOURCES = 2, 222, 209, 701
REFUSED = [front.NOT_SUPPORTED] * 3


@pytest.mark.parametrize("setting", [{}, {"TCSHIM_AB": 1}, {"TCSHIM_LOG": "call"}], ids=str)
@pytest.mark.parametrize("sanitizer", [ADDRESS, THREAD])
def test_threads_make_every_kind_of_call(sanitizer, setting):
    outcome = run("threads", sanitizer, **setting)
    counts = "calls=8401 on_shim=4401 on_cublas=2000 failed=2000"
    assert f"tcshim: {counts} " in outcome.stderr
    assert figures("held", outcome) == [0]


def test_the_log_stays_bounded_when_threads_fill_it_together():
    outcome = run("threads", THREAD)
    assert 1000 <= len(outcome.lines("path")) < 1000 + 8
    assert len(outcome.lines("warning")) == 1


@pytest.mark.parametrize("ab", [0, 1])
def test_a_child_forked_among_busy_threads_gets_its_call_back(ab):
    """The sanitizers' own locks do not survive such a fork."""
    outcome = run("forks", NONE, TCSHIM_AB=ab)
    assert outcome.stderr.count("status=NOT_SUPPORTED") == 50


def test_kernels_are_loaded_again_after_a_reset():
    assert figures("loads", run("reset")) == [2 * figures("loads", run("three_calls"))[0]]


def test_a_graph_holds_little_scratch_and_gives_it_back():
    outcome = run("graphs")
    assert 0 < figures("for_many", outcome)[0] <= 4 * figures("for_one", outcome)[0]
    assert figures("lost", outcome) == [0]
    assert figures("held", outcome) == [0]


@pytest.mark.parametrize("error", [UNSUPPORTED_PTX_VERSION, NO_BINARY_FOR_GPU])
def test_a_driver_too_old_for_the_kernels_gives_one_line_and_plain_forwarding(error):
    outcome = run("three_calls", STAND_IN_FAILS=f"cuModuleLoadData {error}")
    assert figures("status", outcome) == [*REFUSED, 0]
    assert outcome.call["path"] == "cublas"
    assert "CUDA 13.2 driver" in outcome.call["note"]
    assert figures("launches", outcome) == [0]
    assert figures("loads", outcome)[0] < 3, "it is not tried again on each call"


@pytest.mark.parametrize(
    "failure",
    [
        f"cuModuleLoadData {OUT_OF_MEMORY}",
        f"cuModuleGetFunction {OUT_OF_MEMORY}",
        f"cuFuncSetAttribute {OUT_OF_RESOURCES}",
        f"cuTensorMapEncodeTiled {OUT_OF_RESOURCES}",
        f"cuLaunchKernelEx {OUT_OF_RESOURCES}",
        f"cuLaunchKernelEx {OUT_OF_RESOURCES} 1",
        f"cuCtxGetId {OUT_OF_RESOURCES}",
        f"cuCtxPushCurrent_v2 {OUT_OF_RESOURCES} 1",
        f"cuDeviceGetAttribute {OUT_OF_RESOURCES}",
    ],
)
def test_a_failure_before_any_result_leaves_cublass_status_and_holds_nothing(failure):
    outcome = run("three_calls", STAND_IN_FAILS=failure)
    assert figures("status", outcome) == [*REFUSED, 0]
    assert outcome.call["note"]
    assert figures("held", outcome) == [0]


SHORT_OF_MEMORY = {"STAND_IN_MEMORY": 200_000}


def test_a_failure_after_some_results_is_reported():
    failure = f"cuLaunchKernelEx {OUT_OF_RESOURCES} 2"
    outcome = run("three_calls", STAND_IN_FAILS=failure, **SHORT_OF_MEMORY)
    assert figures("status", outcome)[0] == front.EXECUTION_FAILED
    assert figures("held", outcome) == [0]


def test_with_little_memory_the_work_goes_in_panels():
    plenty, little = run("three_calls"), run("three_calls", **SHORT_OF_MEMORY)
    assert figures("status", little) == [0] * 4
    assert "wgmma" in little.call["kernel"]
    assert figures("launches", little) > figures("launches", plenty)


@pytest.mark.parametrize(
    "setting", [{"STAND_IN_MEMORY": 0}, {"STAND_IN_FAILS": "cuMemPoolCreate 801"}], ids=str
)
def test_with_no_memory_the_slow_kernel_runs_and_the_log_says_so(setting):
    outcome = run("three_calls", **setting)
    assert figures("status", outcome) == [0] * 4
    assert outcome.call["kernel"] == "reference"
    assert outcome.call["note"].startswith("slow: ")


@pytest.mark.parametrize(
    "call", ["cuStreamGetCaptureInfo_v2", "cuUserObjectCreate", "cuGraphRetainUserObject"]
)
def test_a_graph_that_cannot_hold_scratch_does_without(call):
    outcome = run("graphs", STAND_IN_FAILS=f"{call} 801")
    assert outcome.lines("path")[0]["kernel"] == "reference"
    assert figures("held", outcome) == [0]
