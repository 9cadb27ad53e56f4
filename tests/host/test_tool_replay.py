"""tcshim replay, against the faults that ab_stand_in_lt.c describes."""

import re
import shlex

import numpy as np
import pytest

from ab_machine import folder, program, tcshim
from problem_library import line_of, parse, printed

HALF = {"m": 8, "n": 6, "k": 32, "a": "f16", "b": "f16", "c": "f32", "d": "f32"}
HALF |= {"lda": 8, "ldb": 128, "ldc": 8, "ldd": 8, "compute": "32f", "scalars": "f32"}
INT8 = {"a": "i8", "b": "i8", "c": "i32", "d": "i32", "compute": "32i", "scalars": "i32"}
FP8 = {"a": "e4m3", "b": "e4m3"}
STRIDED = {"batch": 3, "a_stride": 300, "b_stride": 0, "c_stride": 50, "d_stride": 50}
POINTERS = {"batch": 3} | {f"{x}_batch": "pointers" for x in "abcd"}


def line(call="cublasLtMatmul", **changes):
    return f"call={call} {line_of(HALF | changes)}"


def scales(a, b=None):
    return {"a_scale": a, "a_scale_align": 16, "b_scale": b or a, "b_scale_align": 16}


def verdicts(done):
    return [name.strip() for name in re.findall(r"^\[\d+/\d+\] +(.{16})", done.stdout, re.M)]


def replay(*lines, options=(), **variables):
    return tcshim("replay", *options, "-", stdin="\n".join(lines), **variables)


CALLS = [
    ("cublasGemmEx", {"a_align": 2, "b_align": 4, "c_align": 8, "d_align": 8, "beta": 0.5}),
    ("cublasGemmEx_64", INT8 | {"transa": "T", "lda": 33, "a_align": 1, "alpha": -3}),
    ("cublasGemmEx", {"c": "f16", "d": "f16", "compute": "16f", "scalars": "f16", "alpha": 0.25}),
    ("cublasGemmEx", {"pointer_mode": "device", "alpha": 0, "alpha_align": 4, "beta_align": 16}),
    ("cublasGemmStridedBatchedEx", STRIDED),
    ("cublasGemmStridedBatchedEx_64", STRIDED | {"beta": 1}),
    ("cublasGemmBatchedEx", POINTERS),
    ("cublasGemmBatchedEx_64", POINTERS | INT8),
    ("cublasLtMatmul", POINTERS | {"beta": 1}),
    ("cublasLtMatmul", STRIDED | {"epilogue": "relu_bias", "bias_align": 4, "bias_stride": 9}),
    ("cublasLtMatmul", {"beta": 1, "ldc": 0, "workspace": 4096, "sm_count_target": 7}),
    ("cublasLtMatmul", {f"{x}_order": "row" for x in "abcd"} | {"lda": 32}),
    ("cublasLtMatmul", INT8 | {"a_order": "col32", "lda": 256}),
    (
        "cublasLtMatmul",
        {"pointer_mode": "device_vector", "alpha": 0, "alpha_align": 16, "beta_align": 8},
    ),
    ("cublasLtMatmul", {"epilogue": "gelu_aux", "aux": "f16", "aux_ld": 8, "aux_align": 16}),
    ("cublasLtMatmul", {"epilogue": "drelu", "aux": "b1", "aux_ld": 128, "aux_align": 16}),
    ("cublasLtMatmul", {"epilogue": "bgradb", "bias": "bf16", "bias_align": 2}),
    ("cublasLtMatmul", FP8 | {"fast_accum": 1, "d_amax_align": 4, "d_scale_align": 4}),
    (
        "cublasLtMatmul",
        {"a": "b1", "b": "b1", "c": "i32", "d": "i32", "compute": "xor_popc", "scalars": "i32"},
    ),
    *(("cublasLtMatmul", FP8 | scales(mode)) for mode in ("outer", "vec128", "blk128")),
    ("cublasLtMatmul", {"a": "e2m3", "b": "e3m2"} | scales("vec32_ue8m0")),
    (
        "cublasLtMatmul",
        {"a": "e2m1", "b": "e2m1", "d": "e2m1", "beta": 1, "d_out_scale": "vec16_ue4m3"}
        | {"d_out_scale_align": 16}
        | scales("vec16_ue4m3"),
    ),
]


@pytest.mark.parametrize(("call", "changes"), CALLS)
def test_the_replayed_call_is_the_logged_one(call, changes):
    done = replay(line(call, **changes), TCSHIM_LOG="call")
    assert done.returncode == 0, done.stdout + done.stderr
    assert verdicts(done)[0] in ("agree", "cuBLAS refused")
    (logged,) = re.findall(rf"^tcshim: path=\w+ call={call} .*", done.stderr, re.M)[:1]
    assert printed(parse(logged)) == printed(parse(HALF | changes))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"a": "bf16", "b": "bf16"},
        {"a": "e5m2", "b": "e4m3"} | scales("outer"),
        {"a": "e2m1", "b": "e2m1"} | scales("vec16_ue4m3"),
        {"a": "e2m3", "b": "e3m2"} | scales("vec32_ue8m0"),
        {"a": "i8", "b": "i8"} | scales("scalar"),
        {"a": "i8", "b": "i4", "pointer_mode": "alpha_vector_beta_zero", "alpha_align": 16},
    ],
)
def test_the_data_is_varied_and_of_a_useful_size(changes, tmp_path):
    wide = {"c": "f16", "d": "f16", "k": 128}
    done = replay(line(**changes | wide), STAND_IN_SHIM="wrong", TCSHIM_AB_DUMP=tmp_path)
    assert verdicts(done) == ["shim wrong"]
    a, d = (np.load(next(tmp_path.glob(f"*/{name}.npy"))) for name in ("a", "d_reference"))
    assert len(np.unique(a)) > 30
    assert 0.3 < (a > 0).mean() < 0.7
    assert 0.5 < d.std() < 500


def test_a_program_s_whole_output_can_be_replayed(tmp_path):
    code = "print('m=3 is my own'); gemm(11528); gemm(8); gemm(8); gemm(7, kind=3, transa=1)"
    logged = tcshim("run", "--ab", "--log=call", *program(code))
    log = tmp_path / "a=b.log"
    log.write_bytes(
        b"\xff\0junk\n" + (logged.stdout + logged.stderr).encode().replace(b"\n", b"\r\n[0] ")
    )
    done = tcshim("replay", log)
    assert (done.returncode, done.stderr) == (0, "")
    assert verdicts(done) == ["cuBLAS wrong", "agree", "cuBLAS refused"]
    assert re.search(r"^\[2/3\] +agree .* 100\.0 +200\.0 +0\.50x  cublas ", done.stdout, re.M)
    assert tcshim("replay", log, TCSHIM_MODE="native").returncode == 1


def test_a_line_may_be_pasted_with_or_without_quotes():
    text = f'tcshim: path=shim {line()} reason="one, two" note="call=x m=1"'
    assert verdicts(tcshim("replay", text)) == ["agree"]
    assert verdicts(tcshim("replay", *shlex.split(text))) == ["agree"]


def test_rows_of_the_ab_table_can_be_replayed():
    log = tcshim("run", "--ab", *program("gemm(11528); gemm(8); gemm(7, kind=3, transa=1)")).stderr
    rows = re.findall(r"^tcshim: A/B +\d.*", log, re.MULTILINE)
    wanted = ["cuBLAS wrong", "cuBLAS refused", "agree"]
    assert verdicts(tcshim("replay", "-", stdin="\n".join(rows))) == wanted
    assert verdicts(tcshim("replay", *shlex.split(rows[0]))) == wanted[:1]


def test_a_line_from_the_heuristic_gets_the_addresses_that_it_lacks():
    lacking = {"pointer_mode": "device", "epilogue": "bias", "a_scale": "outer", "b_scale": "outer"}
    assert verdicts(replay(line("cublasLtMatmulAlgoGetHeuristic", **FP8 | lacking))) == ["agree"]


def test_malformed_lines_are_named_and_the_rest_still_run():
    done = replay(
        "hello",
        line(k="many"),
        line(),
        "tcshim: path=shim call=cublasGemmEx m=4 n=",
        line("cublasGemmEx", epilogue="relu"),
        line("cublasSaxpy"),
    )
    assert (done.returncode, verdicts(done)) == (2, ["agree"])
    assert done.stderr.splitlines() == [
        "tcshim: -:2: 'k=many' is not a whole number",
        "tcshim: -:4: 'n=' has no value",
        "tcshim: -:5: 'cublasGemmEx' cannot make this call: it needs cublasLtMatmul",
        "tcshim: -:6: 'cublasSaxpy' is no GEMM entry point",
    ]


@pytest.mark.parametrize(
    "changes",
    [
        INT8 | {"scalars": "f32"},
        STRIDED | {"beta": 1, "c_stride": 0},
        STRIDED | {"pointer_mode": "device", "alpha_align": 4, "beta_align": 4, "beta_stride": 1},
        FP8 | {"fast_accum": 1},
        {"sm_count_target": 7},
    ],
)
def test_gemm_ex_does_not_run_another_problem_in_place_of_one_that_it_cannot_state(changes):
    done = replay(line("cublasGemmEx", **changes))
    assert (done.returncode, verdicts(done)) == (2, [])
    assert "it needs cublasLtMatmul" in done.stderr


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"lda": 1}, "lda is 1"),
        ({"a": 1, "b": 1}, "a is 1, which we do not implement"),
        ({"m": 0}, "D has no elements"),
        ({"ldb": 1 << 40}, "cannot make the operands: CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_what_cannot_be_run_is_not_compared(changes, why):
    done = replay(line(**changes))
    assert (done.returncode, verdicts(done)) == (3, ["not compared"])
    assert why in done.stdout


def test_crashes_hangs_and_gpu_faults_end_only_their_own_problem():
    lines = [line(k=k) for k in (102, 8, 104, 9)]
    done = replay(*lines)
    assert (done.returncode, verdicts(done)) == (1, ["crashed", "agree", "crashed", "agree"])
    assert "Aborted" in done.stdout
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.stdout
    done = replay(line(k=103), options=["--timeout", 1])
    assert (done.returncode, verdicts(done)) == (1, ["hung"])


@pytest.mark.parametrize(("mode", "code"), [("auto", 0), ("native", 1)])
def test_cublas_is_tried_apart_where_a_rule_says_that_it_may_die(mode, code):
    done = replay(line(**FP8 | scales("outer", "blk128")), line(a="u8", b="u8"), TCSHIM_MODE=mode)
    assert (done.returncode, verdicts(done)) == (code, ["cuBLAS crashed", "agree"])


def test_more_problems_than_one_process_reports_on():
    done = replay(*(line(m=1, n=1, k=1, lda=lda) for lda in range(1, 1101)))
    assert verdicts(done) == ["agree"] * 1100


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "message"),
    [
        (["missing.log"], {}, 2, "cannot read missing.log"),
        (["/"], {}, 2, "cannot read /"),
        (["/dev/null"], {}, 2, "holds no problems"),
        (["m=1"], {}, 2, "line:1: n is missing"),
        (["--timeout", "0", line()], {}, 2, "--timeout is '0'"),
        (["--cublas", "/no/libcublas.so", line()], {}, 3, "/no/libcublas.so"),
        (["--cublas", "libm.so.6", line()], {}, 3, "is not cuBLAS"),
        ([line()], {"STAND_IN_NO_GPU": 1}, 3, "no GPU can be used: CUDA_ERROR_NO_DEVICE"),
    ],
)
def test_mistakes(arguments, variables, code, message):
    done = tcshim("replay", *arguments, **variables)
    assert done.returncode == code
    assert message in done.stderr


def test_a_chosen_cublas():
    done = tcshim("replay", "--cublas", folder() / "libcublas.so.13", line())
    assert verdicts(done) == ["agree"]
