"""Each rule claims its trigger, on its releases and GPUs, and leaves a near miss with cuBLAS."""

import re

import pytest

import front
from support import ROOT

BIAS, GELU, BGRADA = "7: 4, 8: 256", "7: 32", "7: 256, 8: 256"
NVFP4 = "17: 256, 18: 256, 31: 1, 32: 1"
SCALES = "17: 256, 18: 256"
ROW_D = "layouts={'d': {1: 1}, 'c': {1: 1}}"
BATCH = "layouts={'all': {5: 2, 6: 9000}}"
LARGE = "m=1024, n=1024, k=1024"
POINTERS = {matrix: {8: 1} for matrix in "abcd"}

# name: an affected release, the first fixed one, an affected GPU, another GPU, the trigger, a near
# miss. None stands for "there is no such release or GPU".
RULES = {
    "unlike-scales": (
        *(130100, None, 90, None),
        f"a=E4M3, operation={{{SCALES}, 31: 3, 32: 5}}",
        f"a=E4M3, operation={{{SCALES}, 31: 4, 32: 5}}",
    ),
    "undocumented": (130100, None, 90, None, "a=F16, b=BF16, d=F32", "a=E4M3, b=E5M2"),
    "fp8-c-scale": (
        *(130100, 130300, 90, 89),
        "a=E4M3, beta=1, operation={19: 256}",
        "a=E4M3, beta=0, operation={19: 256}",
    ),
    "huge-ld": (
        *(120603, 130300, 110, 120),
        "a=F16, layouts={'b': {4: 2**30}}",
        "a=F16, layouts={'b': {4: 2**30 - 8}}",
    ),
    "empty-output": (110301, None, 86, None, "m=0", "k=0"),
    "split-k-tail": (130100, 130800, 90, 86, "a=F16, k=11528", "a=F16, k=11520"),
    "int8-gelu": (130100, None, 90, None, f"d=I8, operation={{{GELU}}}", "d=I8"),
    "int8-pointer-array": (130100, None, 90, None, f"k=17, layouts={POINTERS}", "k=17"),
    "broadcast-c": (
        *(130100, 130300, 90, None),
        "beta=1, layouts={'c': {4: 0}}",
        "beta=0, layouts={'c': {4: 0}}",
    ),
    "int8-scalars": (130000, 130002, 90, None, "alpha=2", "alpha=1, beta=1"),
    "int8-odd-ld": (120103, None, 80, 90, "k=17", "k=20"),
    "int8-epilogue": (130100, 130600, 100, 90, "operation={7: 2}", "d=I8, operation={7: 2}"),
    "fast-compute-inputs": (
        130100,
        130600,
        90,
        None,
        "a=F16, d=F32, compute=77",
        "a=F32, compute=77",
    ),
    "nvfp4-ragged-m": (
        *(130100, 130300, 103, 100),
        f"a=E2M1, m=96, operation={{{NVFP4}}}",
        f"a=E2M1, m=128, operation={{{NVFP4}}}",
    ),
    "nvfp4-d-scale": (
        *(130400, 130401, 100, 120),
        f"a=E2M1, c=BF16, d=E2M1, operation={{{NVFP4}, 36: 256, 37: 1, 20: 256}}",
        f"a=E2M1, c=BF16, d=E2M1, operation={{{NVFP4}, 36: 256, 37: 1}}",
    ),
    "huge-vector": (
        *(130600, 130700, 121, 100),
        "a=F16, m=1, n=3145681, beta=1",
        "a=F16, m=1, n=3145680, beta=1",
    ),
    "vector-bias": (
        *(120803, 120804, 86, None),
        f"a=F16, n=1, operation={{{BIAS}}}",
        f"a=F16, n=2, operation={{{BIAS}}}",
    ),
    "batched-bias": (
        *(120201, None, 90, 86),
        f"a=F16, {BATCH}, operation={{7: 6, 8: 256, 10: 64}}",
        f"a=F16, {BATCH}, operation={{7: 6, 8: 256}}",
    ),
    "fp8-epilogue-type": (
        *(120600, 120603, 90, None),
        f"a=E4M3, operation={{{BIAS}, 26: F32}}",
        f"a=E4M3, operation={{{BIAS}, 26: BF16}}",
    ),
    "fp8-mixed-row-order": (
        120502,
        120600,
        90,
        None,
        f"a=E4M3, b=E5M2, {ROW_D}",
        f"a=E4M3, {ROW_D}",
    ),
    "fp8-gelu-in-place": (
        *(120205, 120304, 90, None),
        f"a=E4M3, beta=1, in_place=True, operation={{{GELU}}}",
        f"a=E4M3, beta=1, operation={{{GELU}}}",
    ),
    "bgrad-row-order": (
        *(120603, 120803, 90, None),
        f"a=F16, {ROW_D}, operation={{{BGRADA}}}",
        f"a=F16, operation={{{BGRADA}}}",
    ),
    "bgrad-k-1": (
        *(120205, 120304, 90, None),
        f"a=F16, k=1, operation={{{BGRADA}}}",
        f"a=F16, k=2, operation={{{BGRADA}}}",
    ),
    "bgrad-huge": (
        *(110704, 110902, 80, None),
        f"a=F16, m=65536, k=32768, operation={{{BGRADA}}}",
        f"a=F16, m=65536, k=32767, operation={{{BGRADA}}}",
    ),
    "slow-int8-layout": (130100, None, 90, 86, f"{LARGE}, operation={{3: 0}}", LARGE),
    "slow-int8-to-fp32": (130100, None, 90, 86, f"{LARGE}, d=F32", "d=F32"),
    "slow-unaligned": (130100, None, 90, 86, "a=BF16, m=1025, n=1024, k=1024", f"a=BF16, {LARGE}"),
}
EACH_RULE = pytest.mark.parametrize("name", RULES)


def claims(calls, release=130100, capability=90, **variables):
    """The rule that claimed each call, or None. A first call gets the rest screened as usual."""
    code = "gemm(a=F32); matmul(a=F32)\n" + "\n".join(
        f"print('tcshim: next=call', file=sys.stderr, flush=True); {call}" for call in calls
    )
    variables = {"TCSHIM_MODE": "fast", "STAND_IN_ACCEPTS": 1, **variables}
    outcome = front.run(code, STAND_IN_RELEASE=release, FAKE_CAPABILITY=capability, **variables)
    parts = outcome.stderr.split("tcshim: next=call")[1:]
    return [next(iter(re.findall(r" rule=(\S+)", part)), None) for part in parts]


@EACH_RULE
def test_claims_its_trigger_and_not_a_near_miss(name):
    release, _, capability, _, trigger, miss = RULES[name]
    assert claims([f"matmul({trigger})", f"matmul({miss})"], release, capability) == [name, None]


@EACH_RULE
def test_its_trigger_is_a_call_that_we_can_run(name):
    release, _, capability, _, trigger, _ = RULES[name]
    variables = {"STAND_IN_RELEASE": release, "FAKE_CAPABILITY": capability, "STAND_IN_ACCEPTS": 1}
    assert front.run(f"matmul({trigger})", TCSHIM_MODE="fast", **variables).ran_on == ["shim"]


@EACH_RULE
def test_keeps_to_its_releases_and_gpus_and_to_the_setting(name):
    release, fixed, capability, other_gpu, trigger, _ = RULES[name]
    calls = [f"matmul({trigger})"]
    assert claims(calls, release, capability, TCSHIM_RULES=f"-{name}") == [None]
    if fixed:
        assert claims(calls, fixed, capability) == [None]
    if other_gpu:
        assert claims(calls, release, other_gpu) == [None]
        assert claims(calls, release, other_gpu, TCSHIM_RULES=f"+{name}") == [name]


def test_the_table_these_tests_and_the_docs_list_the_same_rules():
    (warning,) = front.run("gemm()", TCSHIM_RULES="?").lines("warning")
    names = warning["warning"].split("one of ")[1].split(", ")
    documented = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/rules.md").read_text(), re.M)
    assert names == list(RULES) == documented


def test_int8_with_a_short_k_stays_with_cublas_in_any_layout():
    calls = [f"matmul(a=I8, d=I32, m=8192, n=8192, k={k}, operation={{3: 0}})" for k in (64, 128)]
    assert claims(calls) == [None, "slow-int8-layout"]


def test_small_int8_to_fp32_with_few_columns_stays_with_cublas_in_tn():
    sizes = ["m=352, n=3", "m=352, n=17", "m=352, n=3, operation={3: 0}", "m=8192, n=3"]
    calls = [f"matmul(a=I8, d=F32, k=1112, {size})" for size in sizes]
    assert [bool(rule) for rule in claims(calls)] == [False, True, True, True]


def test_small_int8_to_fp32_with_few_columns_is_taken_with_b_transposed():
    call = "matmul(a=I8, d=F32, m=352, n=4, k=1112, operation={3: 1, 4: 1})"
    assert claims([call], TCSHIM_RULES="-slow-int8-layout") == ["slow-int8-to-fp32"]


def test_speed_rules_need_fast_mode():
    assert claims([f"matmul({LARGE}, d=F32)"], TCSHIM_MODE="auto") == [None]


def test_a_later_item_of_the_setting_wins_in_any_letter_case():
    setting = "-Empty-Output,+empty-output, +int8-gelu,-INT8-GELU"
    calls = ["matmul(m=0)", f"matmul(d=I8, operation={{{GELU}}})"]
    assert claims(calls, TCSHIM_RULES=setting) == ["empty-output", None]


def test_rules_for_cublaslt_leave_gemm_ex_alone():
    assert claims(["gemm(m=0, ldc=1)", "gemm(alpha=2)"], release=120901) == [None, None]


def test_undocumented_types_come_straight_to_us():
    ours = ["a=U8, d=I32", "a=I4, d=I32", "a=I8, b=F16, d=F32", "a=E2M1"]
    ours += [f"a=E2M1, operation={{{SCALES}, 31: 2, 32: 2}}", f"a=E4M3, operation={{{NVFP4}}}"]
    theirs = ["a=F64", f"a=E4M3, operation={{{SCALES}, 31: 2, 32: 2}}", "a=I8, d=F32"]
    wanted = ["undocumented"] * len(ours) + [None] * len(theirs)
    assert claims([f"matmul({problem})" for problem in ours + theirs]) == wanted


def test_the_shapes_that_were_seen_to_lose_the_end_of_k():
    seen = [
        "matmul(a=F16, d=F32, m=1, n=8, k=11528)",
        "matmul(a=E4M3, d=F32, m=16, n=16, k=64016)",
        "gemm(a=BF16, m=128, n=128, k=11528)",
        "gemm(a=F16, d=F32, m=192, n=128, k=25608)",
        "matmul(a=E4M3, d=F32, m=32, n=16, k=174144)",
        "gemm(a=F16, m=8, n=2768, k=12289)",
        "gemm('cublasSgemmEx', a=F16, k=11528)",
    ]
    unsplit = ["gemm(a=F16, m=4096, n=4096, k=11528)", "gemm(a=F16, k=72)", "gemm(a=I8, k=11528)"]
    unsplit += ["gemm('cublasHgemm', k=11528)", "gemm(a=F16, k=8192)", "gemm(a=F16, k=520)"]
    wanted = ["split-k-tail"] * len(seen) + [None] * len(unsplit)
    assert claims(seen + unsplit, TCSHIM_MODE="auto") == wanted
