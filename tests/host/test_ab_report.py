"""TCSHIM_AB=1 in a whole program: what the program gets, the log, the table and the dumps."""

import re

import numpy as np
import pytest

from ab_machine import program, tcshim


def run(code, **variables):
    done = tcshim("run", "--", *program(code), **{"TCSHIM_AB": 1} | variables)
    assert done.returncode == 0, done.stderr
    return done


def table(done):
    """(calls, verdict, k) for each row."""
    rows = re.findall(r"^tcshim: A/B +(\d+)  (.{16}) .* k=(\d+) ", done.stderr, re.MULTILINE)
    return [(int(calls), verdict.strip(), int(k)) for calls, verdict, k in rows]


@pytest.mark.parametrize("mode", ["auto", "fast", "force", "native"])
def test_the_program_gets_what_it_would_have_got(mode):
    code = "print(gemm(11528), gemm(101, beta=1), gemm(8, beta=2), gemm(7, kind=3, transa=1))"
    plain = run(code, TCSHIM_MODE=mode, TCSHIM_AB=0, STAND_IN_SHIM="wrong")
    compared = run(code, TCSHIM_MODE=mode, STAND_IN_SHIM="wrong")
    assert compared.stdout == plain.stdout
    assert len(table(compared)) == 4
    assert "A/B" not in plain.stderr


def test_native_mode_finds_the_dropped_end_of_k_and_blames_cublas():
    done = run("print(gemm(11528)); gemm(11528)", TCSHIM_MODE="native")
    assert done.stdout == "11520.0\n"
    (line,) = [line for line in done.stderr.splitlines() if 'reason="A/B' in line]
    assert line.startswith("tcshim: path=cublas call=cublasGemmEx m=4 n=4 k=11528 ")
    assert "cuBLAS wrong: D[0, 0] is 11520 from cuBLAS and 11528 from the reference" in line
    assert re.search(r"A/B +2  cuBLAS wrong +16 +16 +8 +100\.0 +200\.0 ", done.stderr)


def test_the_table_puts_disagreements_first_and_counts_what_it_could_not_compare():
    done = run("gemm(8); gemm(8); gemm(7, kind=3, transa=1); gemm(9, kind=1); gemm(101)")
    assert table(done) == [
        (1, "cuBLAS wrong", 101),
        (1, "not compared", 9),
        (1, "cuBLAS refused", 7),
        (2, "agree", 8),
    ]
    assert "cuBLAS wrong: 1, not compared: 1, cuBLAS refused: 1, agree: 2\n" in done.stderr
    assert "fast would save nothing" in done.stderr


def test_the_saving_of_fast_mode():
    code = "for _ in range(3): gemm(4096, kind=3, m=4096)"
    assert "would save 5.400 of the 6.000 ms that cuBLAS takes on 3 " in run(code).stderr
    assert "would save nothing more" in run(code, TCSHIM_MODE="fast").stderr


def test_a_forked_child_reports_only_its_own_calls():
    done = run("gemm(8)\nif os.fork(): os.wait()\nelse: gemm(9)")
    assert table(done) == [(1, "agree", 9), (1, "agree", 8)]


def test_threads_share_the_table():
    code = """import threading
threads = [threading.Thread(target=lambda: [gemm(k) for k in range(1, 51)]) for _ in range(4)]
[t.start() for t in threads], [t.join() for t in threads]"""
    assert sorted(table(run(code))) == [(4, "agree", k) for k in range(1, 51)]


def test_a_thread_s_first_cuda_call_is_compared():
    code = "import threading; threading.Thread(target=gemm, args=[101]).start()"
    assert table(run(code)) == [(1, "cuBLAS wrong", 101)]


def test_the_table_is_bounded_and_still_has_room_for_a_disagreement():
    done = run("for k in range(200, 1300): gemm(k, m=1)\ngemm(101)")
    assert len(table(done)) == 1001
    assert table(done)[0] == (1, "cuBLAS wrong", 101)
    assert "had no room for: 100\n" in done.stderr


def test_the_log_can_be_turned_off():
    assert run("gemm(101)", TCSHIM_LOG="off").stderr == ""


def test_dumps_hold_operands_that_numpy_can_multiply(tmp_path):
    line = (
        "m=5 n=3 k=101 batch=2 transa=T a=e4m3 b=e4m3 c=f32 d=f32 lda=112 ldb=16 ldc=5 ldd=8 "
        "b_order=row a_stride=1024 b_stride=2048 c_stride=15 d_stride=24 a_scale_align=16 beta=1 "
        "epilogue=bias bias_align=16 compute=32f scalars=f32"
    )
    assert tcshim("replay", line, TCSHIM_AB_DUMP=tmp_path / "dumps").returncode == 1
    (folder,) = (tmp_path / "dumps").iterdir()
    x = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    assert (x["a"].shape, x["b"].shape) == ((5, 101), (101, 3))
    for name, k in [("d_cublas", 100), ("d_shim", 101), ("d_reference", 101)]:
        expected = x["a"][:, :k] @ x["b"][:k] + x["c"] + x["bias"]
        np.testing.assert_allclose(x[name], expected, atol=1e-4)
    assert "cuBLAS wrong" in tcshim("replay", folder / "problem.txt").stdout


def test_only_the_first_few_disagreements_are_dumped(tmp_path):
    run("for m in range(1, 9): gemm(101, m=m), gemm(8, m=m)", TCSHIM_AB_DUMP=tmp_path)
    assert sorted(np.load(path).shape[0] for path in tmp_path.glob("*/a.npy")) == [1, 2, 3, 4]


def test_a_dump_that_fails_only_warns(tmp_path):
    done = run("print(gemm(101))", TCSHIM_AB_DUMP=tmp_path / "no/such")
    assert done.stdout == "100.0\n"
    assert 'warning="cannot save the operands in ' in done.stderr
