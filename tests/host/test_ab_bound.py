"""A/B's bound: ways of rounding that kernels really have raise no alarm, and defects do."""

import numpy as np
import pytest

from ab_rig import Matrix, compare, problem, rounded, simple, vector
from layouts import tiled_scale_places

SIDE = 24


def operands(data, k, kind):
    random = np.random.default_rng(k)
    a, b = random.standard_normal((SIDE, k)), random.standard_normal((k, SIDE))
    signs = np.where(np.arange(k) < k // 2, 1, -1)
    angles = 2 * np.pi * np.outer(np.arange(1, SIDE + 1), np.arange(k)) / k
    a, b = {
        "normal": (a, b),
        "positive": (abs(a), abs(b)),
        "constant": (np.full_like(a, 0.7), np.full_like(b, 0.9)),
        "ones": (np.ones_like(a), np.ones_like(b)),
        "rises and falls": (abs(a) * signs, abs(b)),
        "cancels exactly": (
            np.tile(a[:, : k // 2], 2),
            np.tile(a.T[: k // 2], (2, 1)) * signs[:, None],
        ),
        "orthogonal": (np.cos(angles), np.cos(angles).T),
        "uneven rows": (a * np.logspace(-2, 1, SIDE)[:, None], b),
        "one large term": (np.where(np.arange(k) == 0, 100, abs(a) / 50), abs(b)),
    }[data]
    return rounded(a, kind), rounded(b, kind)


def cut(values, below, bits):
    """Towards zero, keeping `bits` bits after the leading one of `below`."""
    step = 2.0 ** (np.frexp(below)[1] - 1 - bits)
    return np.trunc(values / step) * step


def tensor_core(a, b, step=16, bits=25):
    """Each step cuts its products and the accumulator to a width set by the largest of them."""
    total = np.zeros((a.shape[0], b.shape[1]))
    for start in range(0, a.shape[1], step):
        terms = a.T[start : start + step, :, None] * b[start : start + step, None, :]
        terms = np.concatenate([terms, total[None]])
        total = cut(terms, abs(terms).max(axis=0), bits).sum(axis=0)
        total = cut(total, total, min(bits, 23))
    return total


def in_parts(a, b, length, kind, part=np.matmul):
    total = 0
    for start in range(0, a.shape[1], length):
        total = rounded(total + part(a[:, start : start + length], b[start : start + length]), kind)
    return total


def fp8_core(a, b):
    return tensor_core(a, b, step=32, bits=13)


ROUNDINGS = {
    "tensor cores": ("f16", "f32", "", tensor_core),
    "FP32 term by term": ("f32", "f32", "", lambda a, b: in_parts(a, b, 1, "f32")),
    "BF16 parts": ("bf16", "bf16", "", lambda a, b: in_parts(a, b, len(b) // 16, "bf16")),
    "FP16 parts": ("f16", "f16", "", lambda a, b: in_parts(a, b, len(b) // 16, "f16")),
    "FP16 sums": ("f16", "f16", "compute=16f scalars=f16", lambda a, b: in_parts(a, b, 16, "f16")),
    "FP8 promoted": ("e4m3", "f32", "", lambda a, b: in_parts(a, b, 128, "f32", fp8_core)),
    "FP8 fast": ("e4m3", "f32", "fast_accum=1", fp8_core),
    "TF32": ("f32", "f32", "compute=32f_fast_tf32", lambda a, b: cut(a, a, 10) @ cut(b, b, 10)),
    "FP32 as BF16": (
        *("f32", "f32", "compute=32f_fast_16bf"),
        lambda a, b: rounded(a, "bf16") @ rounded(b, "bf16"),
    ),
}
DATA = [
    *("normal", "positive", "constant", "rises and falls", "cancels exactly", "orthogonal"),
    *("uneven rows", "one large term"),
]


@pytest.mark.parametrize("k", [32, 2048])
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_raises_no_alarm(rounding, data, k):
    kind, out, more, multiply = ROUNDINGS[rounding]
    a, b = operands(data, k, kind)
    record = compare(*simple(a, b, kind, out, more), multiply(a, b), a @ b, a @ b)
    assert record.verdict == "agree", record.detail


@pytest.mark.parametrize(
    ("data", "kind", "k", "dropped"),
    [
        ("ones", "f16", 11528, 8),
        ("ones", "f16", 25608, 8),
        ("ones", "bf16", 64008, 1),
        ("normal", "f16", 11528, 8),
        ("normal", "bf16", 25608, 8),
        ("normal", "f16", 64008, 8),
        ("normal", "f16", 4098, 1),
        ("positive", "f16", 11528, 8),
        ("uneven rows", "f16", 11528, 8),
        ("normal", "e4m3", 64016, 16),
    ],
)
def test_the_dropped_end_of_k_is_found(data, kind, k, dropped):
    a, b = operands(data, k, kind)
    record = compare(*simple(a, b, kind, "f32"), a[:, :-dropped] @ b[:-dropped], a @ b, a @ b)
    assert record.verdict == "cuBLAS wrong"


def test_an_error_in_a_small_row_does_not_hide_behind_large_rows():
    a, b = operands("uneven rows", 256, "bf16")
    wrong = a @ b
    wrong[0, 5] += 0.1
    record = compare(*simple(a, b, "bf16", "bf16"), a @ b, wrong, a @ b)
    assert (record.verdict, record.too_far) == ("shim wrong", 1)
    assert record.detail.startswith("D[0, 5] is ")


def test_integers_must_be_exact():
    a, b = np.full((4, 5000), 127), np.full((5000, 4), 127)
    line = simple(a, b, "i8", "i32", "compute=32i scalars=i32")
    record = compare(*line, a @ b + np.eye(4), a @ b, a @ b)
    assert (record.verdict, record.too_far, record.largest_gap) == ("cuBLAS wrong", 4, 1)


@pytest.mark.parametrize(("share", "verdict"), [(0.01, "agree"), (0.14, "cuBLAS wrong")])
def test_int8_outputs_may_be_off_by_one_only_rarely(share, verdict):
    random = np.random.default_rng(1)
    a, b = random.integers(-20, 20, (64, 32)), random.integers(-20, 20, (32, 64))
    right = np.rint(0.01 * (a @ b))
    off = right + (random.random(right.shape) < share)
    line = simple(a, b, "i8", "i8", "compute=32i alpha=0.01")
    assert compare(*line, off, right, right).verdict == verdict


def test_a_bias_that_cancels_the_sum_is_allowed_for():
    a, b = rounded(np.full((8, 64), 1.01), "bf16"), rounded(np.full((64, 8), 1.07), "bf16")
    bias = rounded(-(a @ b)[:, :1], "bf16")
    line = simple(a, b, "bf16", "bf16", "epilogue=bias bias=bf16", bias=vector(bias, "bf16"))
    record = compare(*line, rounded(a @ b, "bf16") + bias, a @ b + bias, a @ b + bias)
    assert (record.verdict, record.unequal) == ("agree", 64)


@pytest.mark.parametrize("factor", [2.0**-12, 2.0**12])
@pytest.mark.parametrize("where", ["alpha", "device", "vector", "a_scale", "outer", "d_scale"])
def test_the_bound_follows_alpha_and_the_scales(where, factor):
    a, b = operands("cancels exactly", 512, "f16")
    rows = np.where(np.arange(SIDE) == 3, factor, 1 / factor)[:, None]
    more, buffers, gain = {
        "alpha": (f"alpha={factor}", {}, factor),
        "device": (
            "pointer_mode=alpha_vector_beta_zero",
            {"alpha": vector([factor] * SIDE)},
            factor,
        ),
        "vector": ("pointer_mode=alpha_vector_beta_host", {"alpha": vector(rows)}, rows),
        "a_scale": ("", {"a_scale": vector([factor])}, factor),
        "outer": ("a_scale=outer", {"a_scale": vector(rows)}, rows),
        "d_scale": ("", {"d_scale": vector([factor])}, factor),
    }[where]
    line = simple(a, b, "f16", "f32", more, **buffers)
    right = gain * (a @ b)
    assert compare(*line, gain * tensor_core(a, b), right, right).verdict == "agree"
    wrong = a @ b
    wrong[3, 4] += 0.1
    assert compare(*line, gain * wrong, right, right).verdict == "cuBLAS wrong"


def tiled_scales(codes):
    outers, blocks = codes.shape
    (places,) = tiled_scale_places(1, outers, blocks)
    stored = np.zeros(places.size)
    stored[places[:outers, :blocks]] = codes
    return vector(stored, "u8")


@pytest.mark.parametrize("transa", [False, True])
@pytest.mark.parametrize("mode", ["vec16_ue4m3", "vec32_ue8m0", "vec128", "blk128"])
def test_block_scales_are_found_where_cublas_keeps_them(mode, transa):
    """One block of A is large and all others are tiny, so only its rows may be far off."""
    m, k, row, place = 200, 640, 165, 530
    length = {"vec16_ue4m3": 16, "vec32_ue8m0": 32}.get(mode, 128)
    large = np.zeros((m, k // length), bool)
    large[row, place // length] = True
    scales = {
        "vec16_ue4m3": lambda: tiled_scales(np.where(large, 0x78, 0x01)),
        "vec32_ue8m0": lambda: tiled_scales(np.where(large, 127 + 8, 127 - 9)),
        "vec128": lambda: vector(np.where(large, 256, 1 / 512).T),
        "blk128": lambda: vector(np.where(np.arange(16) == 8 + 4, 256, 1 / 512)),
    }[mode]()
    a = np.zeros((m, k))
    a[:, place] = 1.5
    line = problem(
        Matrix(a.T if transa else a, "e4m3"),
        Matrix(np.full((k, 1), 1.5), "e4m3"),
        Matrix(np.zeros((m, 1)), "f32"),
        f"a_scale={mode}",
        transa=transa,
        a_scale=scales,
    )
    right = np.zeros((m, 1))
    record = compare(*line, right + 1, right, right)
    assert record.too_far == (128 if mode == "blk128" else m - 1)
    assert compare(*line, right + (np.arange(m) == row)[:, None], right, right).verdict == "agree"


@pytest.mark.parametrize(
    ("theirs", "ours", "verdict"),
    [
        (np.nan, np.nan, "agree"),
        (np.inf, np.nan, "agree"),
        (np.inf, 65504, "agree"),
        (-0.0, 0.0, "agree"),
        (np.nan, 1, "cuBLAS wrong"),
        (np.inf, 1, "cuBLAS wrong"),
        (np.inf, -np.inf, "cuBLAS wrong"),
    ],
)
def test_special_values(theirs, ours, verdict):
    line = simple(np.ones((1, 1)), np.ones((1, 1)), "f16", "f16")
    assert compare(*line, [theirs * 1.0], [ours * 1.0], [ours * 1.0]).verdict == verdict


def test_nan_in_an_input_excuses_only_its_own_row():
    a = np.array([[np.nan], [1.0]])
    line = simple(a, np.ones((1, 1)), "f16", "f16", "epilogue=relu")
    assert compare(*line, [0, 1], [np.nan, 1], [np.nan, 1]).verdict == "agree"
    assert compare(*line, [0, 2], [np.nan, 1], [np.nan, 1]).too_far == 1
