"""The benchmarks on the stand-in GPU, where our kernels take 200 us and cuBLAS's 100 or 2000."""

import csv
import os
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pytest

import ab_machine
import chart
import problem_library
import support
import sweep
import table
from ab_rig import SHARED
from gemms import Gemm
from timers import Timer, Timing, cublas_and_ours, pairs_of

TIMER = support.BUILD / "bench/timer"
L2_BYTES = 1 << 16


def stand_in(name, sources, *flags):
    flags = [*SHARED, f"-Wl,-soname,{name}", *flags]
    return support.compile_c(f"bench-machine/{name}", [f"tests/host/{s}" for s in sources], flags)


@pytest.fixture
def build(tmp_path, monkeypatch):
    """A build folder for the stand-ins, in an environment that finds them."""
    machine = ab_machine.folder()
    cuda = stand_in("libcuda.so.1", ["bench_stand_in_cuda.c", "ab_stand_in_unused.c"])
    blas = ["ab_stand_in_blas.c", "bench_stand_in_blas.c"]
    lt = machine / "libcublasLt.so.13"
    stand_in("libcublas.so.13", blas, "-Wl,--default-symver,-Bsymbolic", lt)
    (tmp_path / "tcshim").symlink_to(machine / "tcshim")
    (tmp_path / "bench").symlink_to(TIMER.parent)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 580.1\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{cuda.parent}:{machine}")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


def run_timer(lines, *arguments):
    return support.run([TIMER, *arguments], input=lines)


def run_script(module, monkeypatch, build):
    monkeypatch.setattr(sys, "argv", ["script", "--build", str(build), str(build / "new/a.csv")])
    status = module.main()
    return status, list(csv.DictReader((build / "new/a.csv").read_text().splitlines()))


def test_every_problem_is_valid():
    gemms = sweep.random_gemms(300, seed=0)
    sizes = [size for gemm in gemms for size in (gemm.m, gemm.n, gemm.k)]
    assert min(sizes) == 1
    assert 16000 < max(sizes) <= 16384
    for _, gemm, best_inputs in table.CASES:
        gemms += [gemm, gemm.best_form(best_inputs)]
    for gemm in gemms:
        assert problem_library.check(gemm.line()) == (problem_library.VALID, ""), gemm


@pytest.mark.parametrize("call", ["cublasGemmEx", "cublasLtMatmul"])
def test_each_side_gets_its_own_median(build, call):
    cublas, ours = cublas_and_ours(build, 1000)
    gemm = Gemm(32, 16, 64, layout="NN", call=call)
    assert cublas.time(gemm) == Timing("timed", 2000)
    assert ours.time(gemm) == Timing("timed", 200, kernel="host")
    assert cublas.time(Gemm(32, 16, 63, call=call)).outcome == "refused"


@pytest.mark.parametrize(("inputs", "bits"), [("i8", 8), ("i4", 4)])
def test_operands_rotate_over_more_than_l2(build, inputs, bits):
    cuda = support.BUILD / "tests/bench-machine/libcuda.so.1"
    peer = stand_in("peer.so", ["bench_peer.c"], cuda)
    result = run_timer(Gemm(48, 40, 256, inputs).line(), "10", peer)
    assert float(pairs_of(result.stdout.splitlines()[1])["us"]) == pytest.approx(7)
    calls = [[int(word, 16) for word in line.split()] for line in result.stderr.splitlines()]
    sizes = (48 * 32 * bits, 40 * 32 * bits, 48 * 40 * 4)
    assert len(calls) * sum(sizes) > L2_BYTES
    for size, addresses in zip(sizes, zip(*calls, strict=True), strict=True):
        assert all(b - a >= size and b % 256 == 0 for a, b in pairwise(addresses))


@pytest.mark.parametrize("k", [102, 104], ids=["abort", "fault"])
def test_a_crash_costs_one_time(build, k):
    timer = Timer([TIMER, 1000])
    assert timer.time(Gemm(8, 8, k, "f16", "f32")).outcome == "crashed"
    assert timer.time(Gemm(8, 8, 8)).us == 100


def test_a_peer_that_does_not_start_is_absent(build, capsys):
    assert Timer([TIMER, 1000, build / "missing.so"]).time(Gemm(8, 8, 8)).outcome == "absent"
    assert "missing.so" in capsys.readouterr().err


def test_a_call_that_the_shim_left_to_cublas_is_not_our_time(build):
    command = [build / "tcshim", "run", "--log", "call", "--", TIMER, 1000]
    assert str(Timer(command).time(Gemm(8, 8, 8))) == "declined"


def test_bad_lines_are_named_and_skipped(build):
    good = Gemm(8, 8, 8).line()
    batch = f"{good} batch=2 c_stride=64 d_stride=64"
    result = run_timer("\n".join([good.replace("lda=8", "lda=3"), batch, good]), "10")
    outcomes = [pairs_of(line)["outcome"] for line in result.stdout.splitlines()]
    assert outcomes == ["ready", "invalid", "invalid", "timed"]
    assert "lda is 3" in result.stderr
    assert "batches" in result.stderr


def test_no_gpu_leaves_old_results_alone(build, monkeypatch):
    monkeypatch.setenv("STAND_IN_NO_GPU", "1")
    with pytest.raises(SystemExit, match="nothing was measured"):
        run_script(table, monkeypatch, build)
    assert not (build / "new").exists()


def test_table_and_chart(build, monkeypatch):
    cases = [("NN <", Gemm(36, 8, 20, layout="NN"), "i8"), ("INT4", Gemm(8, 8, 32, "i4"), "bf16")]
    monkeypatch.setattr(table, "CASES", cases)
    _, rows = run_script(table, monkeypatch, build)
    keys = ("cublas_us", "ours_over_cublas", "ours_over_best", "gpu", "driver", "cublas_version")
    assert [[row[key] for key in keys] for row in rows] == [
        ["2000.000", "10.000", "0.500", "Host GPU 0", "580.1", "13.1.0"],
        ["refused", "", "0.500", "Host GPU 0", "580.1", "13.1.0"],
    ]
    svg = ElementTree.fromstring(chart.draw(rows))
    assert {"NN <", "refused"} <= {element.text for element in svg}
    widths = [float(e.get("width")) for e in svg if e.get("x") == str(chart.BARS_X)]
    assert widths == [chart.UNIT * ratio for ratio in (0.5, 0.05, 0.5)]


def test_sweep_reports_what_the_rules_get_wrong(build, monkeypatch, capsys):
    gemms = [Gemm(64, 64, 1024, layout=layout) for layout in ("NN", "TT", "TN")]
    gemms += [Gemm(8, 8, 8, layout="NN"), Gemm(8, 8, 7)]
    monkeypatch.setattr(sweep, "random_gemms", lambda *_: gemms)
    status, rows = run_script(sweep, monkeypatch, build)
    verdicts = [row["verdict"] for row in rows]
    assert verdicts == ["taken", "taken, slower", "left", "left, faster", "rescued"]
    assert status == 1
    assert [line[:16].strip() for line in capsys.readouterr().out.splitlines()[2:-1]] == [
        "taken, slower",
        "left, faster",
    ]
