"""One rehearsal: who is blamed, which memory is read and written, and what cannot be compared."""

import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ab_rig
from ab_rig import CUBLAS, REFERENCE, SHIM, Matrix, compare, gpu, problem, simple, vector
from formats import ELEMENT_TYPES, FORMATS, code_count, code_type, decode

NOT_SUPPORTED, EXECUTION_FAILED, RUN_DECLINED, RUN_FAILED = 15, 13, 1, 2
A, B = np.arange(12).reshape(3, 4), np.arange(8).reshape(4, 2)
RIGHT, WRONG, OTHER_WRONG = A @ B, A @ B + 8, A @ B - 8


def small(more="", **buffers):
    return simple(A, B, "f16", "f32", more, **buffers)


@pytest.mark.parametrize("kind", [kind for kind in ELEMENT_TYPES if kind != "b1"])
def test_every_code_decodes_as_numpy_says(kind):
    cuda_type, bits, _ = FORMATS[kind]
    codes = np.arange(0, code_count(kind), 1 if bits <= 16 else 65521).astype(code_type(kind))
    stored = codes[::2] | codes[1::2] << 4 if bits == 4 else codes
    values = np.zeros(len(codes))
    ab_rig.library().decode_elements(
        cuda_type, stored.ctypes, ctypes.c_int64(0), ctypes.c_int64(len(codes)), values.ctypes
    )
    np.testing.assert_array_equal(values, decode(kind, codes))


@pytest.mark.parametrize(
    ("theirs", "ours", "routing", "verdict", "received_wrong"),
    [
        (RIGHT, RIGHT, {}, "agree", False),
        (WRONG, RIGHT, {}, "cuBLAS wrong", True),
        (WRONG, RIGHT, {"claimed": True}, "cuBLAS wrong", False),
        (RIGHT, WRONG, {}, "shim wrong", False),
        (RIGHT, WRONG, {"claimed": True}, "shim wrong", True),
        (WRONG, OTHER_WRONG, {}, "both wrong", True),
        (NOT_SUPPORTED, RIGHT, {}, "cuBLAS refused", False),
        (NOT_SUPPORTED, WRONG, {}, "shim wrong", True),
        (NOT_SUPPORTED, WRONG, {"rescued": False}, "shim wrong", False),
        (EXECUTION_FAILED, WRONG, {}, "shim wrong", False),
        (None, RIGHT, {"fatal": True, "claimed": True}, "cuBLAS not tried", False),
        (None, WRONG, {"fatal": True, "claimed": True}, "shim wrong", True),
    ],
)
def test_verdicts(theirs, ours, routing, verdict, received_wrong):
    record = compare(*small(), theirs, ours, RIGHT, **routing)
    assert (record.verdict, record.received_wrong) == (verdict, received_wrong)
    assert record.restored
    assert record.calls[REFERENCE] == (verdict != "agree")
    assert (record.calls[CUBLAS] == 0) == (theirs is None)


def test_the_record_has_counts_an_example_and_the_warm_times():
    record = compare(*small(), np.add(RIGHT, [[0, 1], [0, 0], [-3, 0]]), RIGHT, RIGHT)
    assert (record.elements, record.unequal, record.too_far, record.largest_gap) == (6, 2, 2, 3)
    assert record.detail == "D[2, 0] is 121 from cuBLAS and 124 from the reference"
    assert (record.cublas_us, record.shim_us) == (10, 20)


def test_every_run_sees_the_same_c_when_c_is_d():
    line, buffers = small("beta=1")
    buffers["d"].write(WRONG)

    def accumulate():
        seen.append(buffers["d"].bytes.view(np.float32).reshape(2, 3).T.copy())
        return RIGHT + seen[-1] + (len(seen) == 1)

    seen = []
    record = compare(line, buffers, accumulate, accumulate, accumulate)
    assert (record.verdict, len(seen), record.restored) == ("shim wrong", 5, True)
    assert all(np.array_equal(c, WRONG) for c in seen)


def test_a_path_that_writes_nothing_does_not_pass_on_the_other_path_s_result():
    assert compare(*small(), {}, RIGHT, RIGHT).verdict == "cuBLAS wrong"


@st.composite
def layouts(draw, kind, values, transposed=False):
    orders = ["col", "row"] + ["col32", "col4_4r2_8c", "col32_2r_4r4"] * (kind == "i8")
    values = values.transpose(0, 2, 1) if transposed else values
    order, pad, gap = (draw(st.sampled_from(x)) for x in (orders, [0, 0, 1, 6], [0, 0, 3, 64]))
    pointers = kind != "e2m1" and draw(st.booleans())
    return Matrix(values, kind, order, pad, gap, pointers)


@settings(max_examples=300)
@given(st.data())
def test_one_wrong_element_is_found_in_any_layout(data):
    """Only its own row and column are small, so a misread input gives a bound that hides it."""
    batch, m, n, k = (data.draw(st.integers(1, most)) for most in (3, 40, 40, 40))
    entry, i, j = (data.draw(st.integers(0, size - 1)) for size in (batch, m, n))
    kind = data.draw(st.sampled_from(["f16", "e4m3", "e2m1", "i8"]))
    out = data.draw(st.sampled_from(["f32", "bf16", "i8"]))
    transa, transb = data.draw(st.tuples(st.booleans(), st.booleans()))
    a, b = np.full((batch, m, k), 6.0), np.full((batch, k, n), 6.0)
    a[entry, i, :] = b[entry, :, j] = 0
    right = np.arange(batch * m * n).reshape(batch, m, n) % 7
    line = problem(
        data.draw(layouts(kind, a, transa)),
        data.draw(layouts(kind, b, transb)),
        data.draw(layouts(out, right + 20)),
        "alpha=1e9",
        transa,
        transb,
    )
    wrong = right.copy()
    wrong[entry, i, j] += 5
    record = compare(*line, wrong, right, right)
    assert (record.verdict, record.elements, record.unequal) == ("cuBLAS wrong", right.size, 1)
    assert record.detail.startswith(f"D[{i}, {j}]" + f" of batch entry {entry}" * (batch > 1))
    assert record.restored


def test_outputs_of_many_chunks():
    a, b, right = np.zeros((1500, 2)), np.zeros((2, 2100)), np.zeros((1500, 2100))
    wrong = right.copy()
    wrong[[0, 700, 1499], [0, 699, 2099]] = 1, 2, 3
    record = compare(*simple(a, b, "f16", "f32"), wrong, right, right)
    assert (record.too_far, record.restored) == (3, True)
    assert record.detail.startswith("D[1499, 2099] is 3 ")


def test_a_pitch_past_the_driver_s_limit():
    ld = (1 << 29) + 4
    line, buffers = small()
    memory = np.frombuffer(mmap.mmap(-1, 4 * (ld + 3)), np.float32)

    def write(values):
        memory[:3], memory[ld:] = values.T
        return {}

    buffers["d"].address = memory.ctypes.data
    paths = [lambda values=values: write(values) for values in (WRONG, RIGHT, RIGHT)]
    record = compare(line.replace("ldd=3", f"ldd={ld}"), buffers, *paths)
    assert (record.verdict, record.too_far) == ("cuBLAS wrong", 6)
    assert not memory[:3].any()
    assert not memory[ld:].any()


def test_padding_that_another_stream_writes_is_left_alone():
    d = Matrix(np.zeros((2, 3, 2)), "f32", pad=2, gap=3)
    padding = np.setdiff1d(np.arange(len(d.bytes) // 4), d.places)
    memory = d.bytes.view(np.float32)
    memory[padding] = 0

    def path():
        memory[padding] += 1
        return np.stack([RIGHT, RIGHT])

    line = problem(Matrix([A, A], "f16"), Matrix([B, B], "f16"), d)
    assert compare(*line, path, path, path).verdict == "agree"
    assert set(memory[padding]) == {4}


EXTRAS = {
    "aux": ("epilogue=gelu_aux", "aux", lambda x: Matrix(x, "f16", pad=5), RIGHT),
    "bias gradient": ("epilogue=bgrada", "bias", vector, A.sum(axis=1)),
    "amax": ("", "d_amax", vector, [RIGHT.max()]),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_other_outputs_are_compared_and_put_back(name):
    more, key, make, right = EXTRAS[name]
    line = small(more, **{key: make(np.zeros_like(right))})
    good, close, bad = ({"d": RIGHT, key: np.multiply(right, x)} for x in (1, 1.001, 1.2))
    assert compare(*line, close, good, good).verdict == "agree"
    record = compare(*line, bad, good, good)
    assert (record.verdict, record.restored) == ("cuBLAS wrong", True)
    assert record.detail.startswith(f"{name}[")


def test_a_relu_mask_may_differ_in_a_few_bits():
    a, b = np.ones((70, 2)), np.ones((2, 9))
    mask = np.ones((70, 9), int)
    line = simple(a, b, "f16", "f16", "epilogue=relu_aux", aux=Matrix(0 * mask, "b1", pad=58))
    good = {"d": a @ b, "aux": mask}
    assert compare(*line, good | {"aux": mask - np.eye(70, 9)}, good, good).verdict == "agree"
    record = compare(*line, good | {"aux": 0 * mask}, good, good)
    assert (record.verdict, record.too_far, record.restored) == ("cuBLAS wrong", 630, True)


def test_a_block_quantised_d_is_judged_with_its_own_scales():
    a, b = np.ones((32, 2)), np.ones((2, 1))
    line = simple(
        a, b, "e2m1", "e2m1", "d_out_scale=vec32_ue8m0", d_out_scale=vector([0] * 512, "u8")
    )

    def result(value, exponent):
        return {"d": np.full(32, value), "d_out_scale": [127 + exponent] + [0] * 511}

    assert compare(*line, result(4, -1), result(2, 0), result(2, 0)).verdict == "agree"
    record = compare(*line, result(2, 3), result(2, 0), result(2, 0))
    assert (record.verdict, record.largest_gap, record.restored) == ("cuBLAS wrong", 14, True)


def test_k_of_zero():
    line = problem(Matrix(A[:, :0], "f16"), Matrix(B[:0], "f16"), Matrix(RIGHT, "f32"))
    assert compare(*line, {}, 0 * RIGHT, 0 * RIGHT).verdict == "cuBLAS wrong"


@pytest.fixture
def fresh_gpu():
    yield gpu()
    gpu().capturing, gpu().allocations_left = False, -1


def test_nothing_is_run_in_a_capture(fresh_gpu):
    fresh_gpu.capturing = True
    record = compare(*small(), RIGHT, RIGHT, RIGHT)
    assert (record.verdict, record.calls) == ("not compared", [0, 0, 0])
    assert "capture" in record.detail


@pytest.mark.parametrize("allocations", range(4))
def test_lack_of_memory_is_never_agreement(fresh_gpu, allocations):
    fresh_gpu.allocations_left = allocations
    record = compare(*small(), WRONG, RIGHT, RIGHT)
    assert record.verdict == ("not compared" if allocations < 3 else "unsettled")
    assert record.received_wrong == (allocations == 3)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in record.detail
    assert record.restored


def test_a_problem_that_we_have_no_kernel_for_is_not_compared():
    record = compare(*small("sm_count_target=1"), RIGHT, RIGHT, RIGHT)
    assert (record.verdict, record.detail) == ("not compared", "there is no kernel")


@pytest.mark.parametrize("result", [RUN_DECLINED, RUN_FAILED])
def test_a_failed_launch_leaves_the_outputs_as_they_were(result):
    line, buffers = small()
    record = compare(line, buffers, RIGHT, lambda: buffers["d"].write(WRONG) or result, RIGHT)
    assert (record.verdict, record.detail) == ("not compared", "a launch failed")
    assert record.restored
    assert record.calls[SHIM] == 1


def test_a_refusal_with_no_reference_is_not_compared():
    assert compare(*small(), NOT_SUPPORTED, RIGHT, RUN_DECLINED).verdict == "not compared"
