"""Which path a call takes, against a stand-in for the cuBLAS of CUDA 11.2, which refuses INT8."""

import pytest

from front import EXECUTION_FAILED, INVALID_VALUE, NOT_SUPPORTED, pairs_of, run, stand_in

TYPED = ["cublasGemmEx", "cublasGemmStridedBatchedEx", "cublasGemmBatchedEx"]
OTHERS = ["cublasSgemmEx", "cublasHgemm", "cublasHgemmStridedBatched", "cublasHgemmBatched"]
WIDTHS = pytest.mark.parametrize("width", ["", "_64"])

# The first call into a library is examined in full; later ones are only screened.
WARM_UP = "gemm(a=F16); matmul(a=F16); "


@WIDTHS
@pytest.mark.parametrize("name", TYPED)
def test_a_refused_call_is_rescued_and_an_accepted_one_is_left(name, width):
    outcome = run(f"for a in I8, F16, I8: gemm('{name}{width}', a=a)")
    assert outcome.ran_on == ["shim", "cublas11", "shim"]
    assert [result["status"] for result in outcome.results] == [0, 0, 0]
    assert outcome.call["refusal"] == "NOT_SUPPORTED"


@WIDTHS
@pytest.mark.parametrize("name", TYPED + OTHERS)
def test_each_entry_point_reads_its_arguments(name, width):
    code = f"gemm('{name}{width}', a=F16, op=(0, 1), lda=70, ldc=80, alpha=-1.5, beta=3, stream=77)"
    line = run(code, TCSHIM_MODE="force").call
    wanted = {"call": name + width, "m": "64", "n": "32", "k": "128", "transb": "T", "d": "f16"}
    wanted |= {"lda": "70", "ldb": "32", "ldd": "80", "alpha": "-1.5", "beta": "3"}
    wanted |= {"compute": "16f" if "Hgemm" in name else "32f", "kernel": "fake-on-stream-77"}
    assert wanted.items() <= line.items()
    assert line.get("batch") == ("3" if "Batched" in name else None)
    assert line.get("b_stride") == ("200000" if "Strided" in name else None)
    assert ("a_batch" in line) == ("Batched" in name and "Strided" not in name)


@pytest.mark.parametrize("alpha", [2.0**-24, 0.333251953125, -65504.0, float("inf")])
def test_half_precision_scalars_are_exact(alpha):
    line = run(f"gemm('cublasHgemm', alpha=float('{alpha}'))", TCSHIM_MODE="force").call
    assert float(line["alpha"]) == pytest.approx(alpha, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("call", "key", "value"),
    [
        ("gemm(pointer_mode=1)", "pointer_mode", "device"),
        ("gemm('cublasHgemm', math_mode=2)", "compute", "16f_pedantic"),
        ("gemm('cublasSgemmEx', a=F16, math_mode=2 | 16)", "compute", "32f_pedantic"),
        ("gemm(a=F32, math_mode=3)", "compute", "32f_fast_tf32"),
        ("gemm(a=F16, math_mode=3)", "compute", "32f"),
    ],
)
def test_the_handles_modes_count(call, key, value):
    assert run(call, TCSHIM_MODE="force").call[key] == value


@pytest.mark.parametrize(
    ("mode", "paths"),
    [
        ("auto", ["shim", "cublas11", "shim", "cublas11"]),
        ("fast", ["shim", "cublas11", "shim", "cublas11"]),
        ("FORCE", ["shim", "shim", "shim", "cublas11"]),
        ("native", ["", "cublas11", "cublas11", "cublas11"]),
    ],
)
def test_modes(mode, paths):
    refused_accepted_wrong_unknown = "matmul(); matmul(a=F16); matmul(a=F16, m=0); matmul(a=F64)"
    assert run(refused_accepted_wrong_unknown, TCSHIM_MODE=mode).ran_on == paths


@pytest.mark.parametrize(
    ("call", "status", "note"),
    [
        ("gemm(m=-1)", INVALID_VALUE, "m is -1"),
        ("gemm(lda=127)", NOT_SUPPORTED, "lda is 127"),
        ("gemm(ldc=0, beta=1)", NOT_SUPPORTED, "ldd is 0"),
        ("gemm(op=(5, 0))", NOT_SUPPORTED, "transa is 5"),
        ("gemm(alpha=None)", NOT_SUPPORTED, "alpha is a null pointer"),
        ("gemm(algorithm=50)", NOT_SUPPORTED, "algo is 50"),
        ("gemm(d=I8, compute=72)", NOT_SUPPORTED, "d is i8"),
        ("matmul(beta=None)", NOT_SUPPORTED, "beta is a null pointer"),
        ("matmul(null_handle=True)", NOT_SUPPORTED, "handle"),
        ("p = Lt(); p.layouts[1] = None; p.matmul()", NOT_SUPPORTED, "layout of B"),
        ("matmul(layouts={'b': {2: 127}})", NOT_SUPPORTED, "op(B) is 127 x 32, not 128 x 32"),
        ("matmul(layouts={'c': {3: 1}})", NOT_SUPPORTED, "op(C) is 64 x 1"),
        ("matmul(layouts={'a': {5: 2}})", NOT_SUPPORTED, "A has a batch count of 2"),
        ("matmul(layouts={'all': {8: 2}})", NOT_SUPPORTED, "batch mode 2"),
        ("matmul(layouts={'b': {7: 64}})", NOT_SUPPORTED, "PLANE_OFFSET"),
        ("matmul(operation={5: 1})", NOT_SUPPORTED, "TRANSC"),
        ("matmul(operation={6: 0})", NOT_SUPPORTED, "FILL_MODE"),
        ("matmul(operation={29: 4096})", NOT_SUPPORTED, "ATOMIC_SYNC_IN_COUNTERS_POINTER"),
        ("matmul(operation={39: 1})", NOT_SUPPORTED, "ALPHA_BATCH_STRIDE"),
        ("matmul(operation={44: 1})", NOT_SUPPORTED, "attribute 44"),
        ("matmul(operation={7: 3})", NOT_SUPPORTED, "epilogue is 3"),
    ],
)
@pytest.mark.parametrize("mode", ["auto", "force"])
def test_a_call_that_we_cannot_run_keeps_cublass_status_and_its_output(call, status, note, mode):
    outcome = run(WARM_UP + call, TCSHIM_MODE=mode)
    assert outcome.results[-1] == {"status": status, "ran_on": ""}
    line = outcome.lines("path")[-1]
    assert line["path"] == "cublas"
    assert note in line["note"]


@pytest.mark.parametrize("setting", [{"FAKE_RUN": "decline"}, {"FAKE_CAPABILITY": 0}])
def test_what_the_kernels_decline_goes_to_cublas(setting):
    outcome = run("matmul(); matmul(a=F16, m=0)", **setting)
    assert outcome.results == [
        {"status": NOT_SUPPORTED, "ran_on": ""},
        {"status": 0, "ran_on": "cublas11"},
    ]
    assert [line["note"] for line in outcome.lines("path")] == ["the fake declines"] * 2


def test_a_run_that_failed_halfway_is_not_repeated_on_cublas():
    outcome = run("gemm(a=F16)", TCSHIM_MODE="force", FAKE_RUN="fail")
    assert outcome.results == [{"status": EXECUTION_FAILED, "ran_on": "shim"}]


def test_cublass_own_call_to_lt_is_not_routed_again():
    assert run("gemm(a=F16)", TCSHIM_LOG="call").call["call"] == "cublasGemmEx"


def test_errno_is_preserved():
    assert run("c.set_errno(99); gemm(); say(errno=c.get_errno())").results[-1] == {"errno": 99}


# ---- Algorithms ----


@pytest.mark.parametrize("refusal", [{}, {"STAND_IN_EMPTY_LIST": 1}])
def test_the_heuristic_offers_our_algorithm_when_cublas_has_none(refusal):
    code = "p = Lt(); ours = p.heuristic(preference={1: 1 << 20}); p.check(ours); p.matmul(ours)"
    assert run(code, **refusal).results == [
        {"status": 0, "algorithms": ["ours"], "workspaces": [4096], "states": [0]},
        {"status": 0, "state": 0, "workspace": 4096},
        {"status": 0, "ran_on": "shim"},
    ]


def test_the_queries_that_take_a_stream_are_answered_for_that_stream():
    outcome = run("call = Lt(stream=77); call.check(call.heuristic())", TCSHIM_LOG="call")
    assert outcome.results[0]["algorithms"] == ["ours"]
    assert outcome.results[1]["status"] == 0
    assert [(line["call"], line["kernel"]) for line in outcome.lines("path")] == [
        ("cublasLtMatmulAlgoGetHeuristicForStream", "fake-on-stream-77"),
        ("cublasLtMatmulAlgoCheckForStream", "fake-on-stream-77"),
    ]


def test_our_algorithm_keeps_within_the_preferred_workspace():
    assert run("Lt().heuristic(preference={1: 1024})").results[0]["workspaces"] == [0]


@pytest.mark.parametrize("mode", ["auto", "force"])
def test_cublass_own_list_keeps_its_order(mode):
    assert run("Lt(a=F16).heuristic()", TCSHIM_MODE=mode).results[0]["algorithms"] == [1, 2]


@pytest.mark.parametrize(
    ("query", "settings", "status"),
    [
        ("Lt().heuristic()", {"TCSHIM_MODE": "native"}, NOT_SUPPORTED),
        ("Lt().heuristic()", {"FAKE_RUN": "decline", "STAND_IN_EMPTY_LIST": 1}, 0),
        ("Lt().heuristic(wanted=0)", {}, INVALID_VALUE),
        ("Lt().heuristic(preference={12: 1})", {}, NOT_SUPPORTED),
        ("Lt(operation={6: 0}).heuristic()", {}, NOT_SUPPORTED),
    ],
)
def test_a_heuristic_that_we_cannot_answer_is_as_cublas_left_it(query, settings, status):
    outcome = run(query, **settings)
    assert (outcome.results[0]["status"], outcome.results[0]["algorithms"]) == (status, [])
    assert outcome.call["note"]


def test_a_fatal_rule_keeps_even_the_heuristic_from_cublas():
    outcome = run("Lt(a=E4M3, operation={17: 64, 18: 64, 31: 3, 32: 5}).heuristic()")
    assert outcome.results[0]["algorithms"] == ["ours"]


def test_our_algorithm_never_reaches_cublas():
    """The stand-in aborts on an algorithm that is not its own."""
    outcome = run("ours = Lt().heuristic(); p = Lt(a=F64); p.check(ours); p.matmul(ours)")
    assert outcome.results[1]["status"] == NOT_SUPPORTED
    assert outcome.ran_on == ["cublas11"]


def test_our_algorithm_answers_the_attribute_functions():
    code = """
ours = Lt().heuristic()
def ask(function, attribute, size, value=-1):
    value, written = c.c_int(value), c.c_size_t(99)
    status = getattr(lt, f"cublasLtMatmulAlgo{function}Attribute")(
        ours, attribute, c.byref(value), c.c_size_t(size), c.byref(written))
    say(answer=[status, value.value, written.value])
ask("ConfigGet", 2, 4); ask("ConfigGet", 7, 0); ask("ConfigGet", 2, 2); ask("ConfigGet", 50, 4)
ask("CapGet", 3, 4); ask("CapGet", 6, 4)
ask("ConfigSet", 2, 4, 1); ask("ConfigSet", 2, 4, 8)
Lt().matmul(ours)
"""
    outcome = run(code)
    assert [result["answer"] for result in outcome.results[1:-1]] == [
        [0, 1, 4],
        [0, -1, 2],
        [INVALID_VALUE, -1, 99],
        [INVALID_VALUE, -1, 99],
        [0, 1, 4],
        [0, -1, 0],
        [0, 1, 99],
        [NOT_SUPPORTED, 8, 99],
    ]
    assert outcome.ran_on == ["shim"]


def test_a_refusal_of_the_callers_algorithm_stands_only_if_cublas_has_another():
    outcome = run("Lt(a=F16).matmul(algorithm=9); Lt(a=I8).matmul(algorithm=9)")
    assert outcome.results == [
        {"status": NOT_SUPPORTED, "ran_on": ""},
        {"status": 0, "ran_on": "shim"},
    ]


@pytest.mark.parametrize(("capability", "path"), [(75, ""), (86, "shim")])
def test_a_gemm_ex_algorithm_is_a_choice_only_before_ampere(capability, path):
    assert run("gemm(algorithm=3)", FAKE_CAPABILITY=capability).ran_on == [path]


# ---- The memory of refusals ----

# Each call would otherwise have a handle of its own. A thread has a fake GPU of its own.
ONE_HANDLE = """
import os, threading
NewHandle, handles = Handle, [Handle()]
def Handle(*fields):
    handles[-1].__init__(*fields or (None, 0, 0))
    return handles[-1]
def new_handle(): handles.append(NewHandle())
def on_another_gpu(call):
    thread = threading.Thread(target=call); thread.start(); thread.join()
def say_refusals(): say(refusals=c.c_int.in_dll(lt, "stand_in_refusals").value)
def shift_output(by, init=Output.__init__):
    def shifted(self): init(self); self.address.value += by
    Output.__init__ = shifted
"""
REPEATABLE = ["gemm()", "matmul()", "Lt().matmul(algorithm=9)", "Lt().heuristic()"]


def refusals_in(code, **variables):
    return run(f"{ONE_HANDLE}{code}\nsay_refusals()", **variables).results[-1]["refusals"]


@pytest.mark.parametrize("refusal", [{}, {"STAND_IN_EMPTY_LIST": 1}])
@pytest.mark.parametrize("call", REPEATABLE)
def test_a_repeat_of_a_rescued_call_is_not_put_to_cublas(call, refusal):
    outcome = run(ONE_HANDLE + f"{call}; say_refusals(); " * 3, **refusal)
    first, asked = outcome.results[:2]
    assert first["status"] == 0
    assert outcome.results == [first, asked] * 3
    assert asked == {"refusals": 1}


@pytest.mark.parametrize("call", REPEATABLE)
def test_a_repeat_is_logged_as_the_first_was(call):
    outcome = run(ONE_HANDLE + f"{call}; {call}; say_refusals()", TCSHIM_LOG="call")
    first, repeat = outcome.lines("path")
    assert repeat == first
    assert (first["refusal"], outcome.results[-1]) == ("NOT_SUPPORTED", {"refusals": 1})


@pytest.mark.parametrize(
    "calls",
    [
        "gemm(alpha=2, beta=3); gemm(alpha=5, beta=-1)",
        "shift_output(4); gemm(); shift_output(12); gemm()",
        "matmul(operation={7: 4, 8: 256}); matmul(operation={7: 4, 8: 4096})",
    ],
)
def test_addresses_and_scalars_count_only_by_their_class(calls):
    assert refusals_in(calls) == 1


@pytest.mark.parametrize(
    ("refused", "other"),
    [
        ("gemm()", "gemm(m=65)"),
        ("gemm()", "gemm(op=(1, 1))"),
        ("gemm()", "gemm(alpha=2)"),
        ("gemm()", "gemm(beta=1)"),
        ("gemm()", "gemm(pointer_mode=1)"),
        ("gemm()", "gemm(math_mode=16)"),
        ("gemm()", "gemm(algorithm=99)"),
        ("gemm()", "gemm(stream=5)"),
        ("gemm()", "gemm('cublasGemmEx_64')"),
        ("gemm()", "new_handle(); gemm()"),
        ("gemm()", "on_another_gpu(gemm)"),
        ("gemm()", "shift_output(128); gemm()"),
        ("gemm()", "c.c_int.in_dll(blas, 'stand_in_sm_count_target').value = 8; gemm()"),
        ("matmul()", "new_handle(); matmul()"),
        ("matmul()", "matmul(in_place=True)"),
        ("matmul()", "matmul(layouts={'c': {4: 72}})"),
        ("matmul()", "p = Lt(); p.layouts[2] = None; p.matmul()"),
        ("matmul()", "Lt().matmul(algorithm=1)"),
        ("Lt().matmul(algorithm=2)", "Lt().matmul(algorithm=1)"),
        ("matmul(operation={8: 256})", "matmul()"),
        ("matmul(operation={12: 64})", "matmul()"),
        ("matmul(operation={14: 1})", "matmul()"),
        ("matmul(operation={7: 4, 8: 256, 26: I32})", "matmul(operation={7: 4, 8: 256})"),
        ("Lt().heuristic()", "matmul()"),
        ("Lt().heuristic()", "Lt().heuristic(wanted=1)"),
        ("Lt().heuristic()", "Lt().heuristic(preference={1: 1024})"),
        ("Lt().heuristic(preference={3: 1})", "Lt().heuristic()"),
        ("Lt().heuristic(preference={5: 4})", "Lt().heuristic()"),
    ],
)
def test_a_call_that_differs_from_a_refused_one_goes_to_cublas(refused, other):
    outcome = run(f"{ONE_HANDLE}{refused}; os.environ['STAND_IN_ACCEPTS'] = '1'; {other}")
    ran = [result.get("ran_on") or result["algorithms"][0] for result in outcome.results]
    assert ran[0] in ("shim", "ours")
    assert ran[1] in ("cublas11", 1)


def test_one_librarys_refusal_says_nothing_of_another():
    code = f"gemm(); blas = c.CDLL('{stand_in(12)}/libcublas.so.12'); "
    code += "os.environ['STAND_IN_ACCEPTS'] = '1'; gemm()"
    assert run(ONE_HANDLE + code).ran_on == ["shim", "cublas12"]


@pytest.mark.parametrize("refusal", [{}, {"STAND_IN_EMPTY_LIST": 1}])
@pytest.mark.parametrize("call", REPEATABLE)
def test_a_repeat_that_the_kernels_decline_fares_as_a_first_call_would(call, refusal):
    declined = f"os.environ['FAKE_RUN'] = 'decline'; {call}"
    first = run(ONE_HANDLE + declined, **refusal)
    repeat = run(f"{ONE_HANDLE}{call}; {declined}", **refusal)
    assert repeat.results[-1] == first.results[-1]
    assert repeat.lines("path")[-1] == first.call


@pytest.mark.parametrize(
    ("setting", "refusals"),
    [({"TCSHIM_MODE": "native"}, 3), ({"FAKE_RUN": "decline"}, 3), ({"TCSHIM_AB": 1}, 6)],
)
def test_cublas_is_asked_every_time_under_ab_or_if_we_did_not_run_the_call(setting, refusals):
    assert refusals_in("gemm(); gemm(); gemm()", **setting) == refusals


def test_the_memory_keeps_many_calls_and_the_oldest_make_way():
    assert refusals_in("for m in [*range(1, 41)] * 2: gemm(m=m)") == 40
    assert refusals_in("for m in [*range(1, 3001), 3000, 1]: gemm(m=m)") == 3001


# ---- A/B ----


@pytest.mark.parametrize(
    ("mode", "call", "wanted"),
    [
        ("auto", "gemm()", "ab=compare rule=none claimed=0 rescued=1 cublas=15"),
        ("auto", "matmul(a=F16, m=0)", "rule=empty-output claimed=1 fatal=0 cublas=0"),
        ("native", "matmul(a=F16, m=0)", "rule=empty-output claimed=0 rescued=0"),
        ("native", "matmul(a=U8, d=I32)", "fatal=1"),
        ("auto", "gemm(a=F16, m=1025, n=1024, k=1057)", "rule=none claimed=0 fast=1"),
        ("auto", "p = Lt(); p.matmul(p.heuristic())", "claimed=1 cublas=15"),
        ("auto", "gemm(a=F64)", "ab=skip decoded=1"),
        ("auto", "matmul(operation={5: 1})", "ab=skip decoded=0"),
    ],
)
def test_ab_is_told_how_each_call_would_fare(mode, call, wanted):
    (told,) = pairs_of(run(call, TCSHIM_MODE=mode, TCSHIM_AB=1).stderr, "fake: ")
    assert pairs_of(wanted, "")[0].items() <= told.items()
