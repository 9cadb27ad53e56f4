"""cuBLASLt's descriptors, made and read with the real libraries, which need no GPU for that."""

import pytest

import front
from support import cublas_dir


def decoded(major, *problems):
    code = "; ".join(f"matmul({problem})" for problem in problems)
    command = front.client(code, cublas_dir(major), major)
    outcome = front.run_program(command, TCSHIM_MODE="force", TCSHIM_LOG="call")
    assert outcome.ran_on == ["shim"] * len(problems)
    return outcome.lines("path")


def check(major, cases):
    for line, wanted in zip(decoded(major, *cases), cases.values(), strict=True):
        assert front.pairs_of(wanted, "")[0].items() <= line.items()


@pytest.mark.parametrize("major", [11, 12, 13])
def test_attributes_that_every_release_has(major):
    cases = {
        "m=5, n=6, k=7, alpha=-2, beta=3, stream=9": (
            "m=5 n=6 k=7 transa=T a=i8 d=i32 lda=7 ldc=5 alpha=-2 beta=3 kernel=fake-on-stream-9"
        ),
        "a=F16, d=F32, operation={3: 0, 4: 1}": "m=64 n=32 k=128 transb=T lda=64 ldb=32 d=f32",
        "layouts={'all': {1: 1, 4: 500, 5: 3, 6: 90000}}": (
            "a_order=row d_order=row ldb=500 batch=3 a_stride=90000 d_stride=90000"
        ),
        "beta=1, layouts={'c': {4: 0}}": "ldc=0 ldd=64",
        "operation={2: 1}": "pointer_mode=device",
        "a=F16, beta=None, operation={2: 3, 7: 6, 8: 4096}": "epilogue=relu_bias bias=f16",
    }
    check(major, cases)


@pytest.mark.parametrize("major", [12, 13])
def test_scales_and_epilogues(major):
    cases = {
        "a=E2M1, operation={17: 256, 18: 512, 31: 1, 32: 1}": (
            "a=e2m1 a_scale=vec16_ue4m3 b_scale=vec16_ue4m3"
        ),
        "a=E4M3, c=BF16, d=E4M3, operation={36: 256, 37: 2}": "c=bf16 d_out_scale=vec32_ue8m0",
        "a=E4M3, beta=1, operation={19: 256, 20: 256, 15: 40}": (
            "c_scale_align=16 d_scale_align=16 sm_count_target=40"
        ),
        "a=F16, operation={7: 164, 8: 256, 11: 256, 12: 72, 26: BF16}": (
            "aux=f16 aux_ld=72 bias=bf16"
        ),
        "a=F16, operation={7: 130, 11: 256, 12: 128}": "epilogue=relu_aux aux=b1",
        "a=F16, operation={7: 4, 8: 256, 10: 96}, layouts={'all': {5: 2, 6: 9000}}": (
            "bias_stride=96"
        ),
    }
    check(major, cases)


@pytest.mark.parametrize(("major", "operation_bytes"), [(11, 88), (12, 184), (12, 256), (13, 256)])
def test_descriptors_in_the_callers_memory_read_the_same(major, operation_bytes):
    """The sizes are those of old and new headers."""
    problem = (
        "a=F16, d=F32, m=5, n=6, k=7, operation={2: 1, 7: 6, 8: 4096}, "
        "layouts={'a': {4: 8}, 'b': {4: 9}, 'c': {4: 10}, 'd': {4: 11}}"
    )
    created, own = decoded(major, problem, f"{problem}, own_bytes=({operation_bytes}, 64)")
    assert own == created
    assert [own[f"ld{key}"] for key in "abcd"] == ["8", "9", "10", "11"]


@pytest.mark.parametrize("major", [11, 12, 13])
def test_the_outline_alone_raises_suspicion(major):
    """Only the first call gets a full look regardless."""
    problems = [
        "a=F16, m=0",
        "a=F16, n=0",
        "a=U8, d=I32",
        "a=F16, b=BF16",
        "beta=1, layouts={'c': {4: 0}}",
    ]
    code = "; ".join(f"matmul({problem})" for problem in problems)
    outcome = front.run_program(front.client(code, cublas_dir(major), major))
    assert outcome.ran_on == ["shim"] * len(problems)
    assert all("rule" in line for line in outcome.lines("path"))


def test_a_dummy_alpha_stride_is_ignored_outside_the_vector_modes():
    batch = "layouts={'all': {5: 2, 6: 9000}}"
    plain, vector = decoded(
        13, f"operation={{14: 1}}, {batch}", f"operation={{2: 4, 14: 64}}, {batch}"
    )
    assert "alpha_stride" not in plain
    assert vector["alpha_stride"] == "64"


def test_the_default_bias_type():
    types = {
        "a=F16, d=F32": "f32",
        "a=E4M3, c=F16, d=E4M3": "f16",
        "a=E4M3, d=F32": "bf16",
        "a=I8, d=I8": "f32",
        "a=I8, d=I32": "i32",
    }
    lines = decoded(13, *(f"{problem}, operation={{7: 4, 8: 256}}" for problem in types))
    assert [line.get("bias", "f32") for line in lines] == list(types.values())
