"""Validation, and the extents that it guarantees."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from problem_library import INVALID, PLAIN, ROLES, UNSUPPORTED, VALID, check, library, parse

INTEGERS = ["i8", "u8", "i4", "u4"]
INPUTS = [*INTEGERS, "e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "f16", "bf16"]
OUTPUTS = ["i32", "i8", "f32", "f16", "bf16", "e4m3", "e5m2", "e2m1"]
TYPES = [*INPUTS, "f32", "i32", "b1"]
SCALE_MODES = ["scalar", "vec16_ue4m3", "vec32_ue8m0", "outer", "vec128", "blk128", "per_batch"]

FLOAT = {"a": "e4m3", "b": "e4m3", "c": "f32", "d": "f32", "compute": "32f", "scalars": "f32"}
BATCH = {"batch": 3, "d_stride": 64 * 48}
BIAS = FLOAT | {"epilogue": "bias", "bias_align": 16}
GELU_AUX = FLOAT | {"epilogue": "gelu_aux", "aux_ld": 64, "aux_align": 16}
RELU_AUX = FLOAT | {"epilogue": "relu_aux", "aux": "b1", "aux_ld": 128, "aux_align": 16}
DEVICE = {"pointer_mode": "device", "alpha_align": 4, "beta_align": 4}


def is_valid(changes, has_data=True):
    return check(PLAIN | changes, has_data)[0] == VALID


def test_the_combinations_of_types_are_exactly_these():
    expected = {
        *itertools.product(["32f"], ["f32"], INPUTS, INPUTS, OUTPUTS),
        *itertools.product(["32f"], ["f32"], ["f32"], ["f32"], OUTPUTS),
        *itertools.product(["32i"], ["f32"], INTEGERS, INTEGERS, OUTPUTS),
        *itertools.product(["32i"], ["i32"], INTEGERS, INTEGERS, ["i32"]),
        ("16f", "f16", "f16", "f16", "f16"),
        ("xor_popc", "i32", "b1", "b1", "i32"),
    }
    keys = "compute", "scalars", "a", "b", "d"
    computes, scalars = ["16f", "32f", "32i", "xor_popc"], ["f16", "f32", "i32"]
    every = itertools.product(computes, scalars, TYPES, TYPES, TYPES)
    assert {row for row in every if is_valid(dict(zip(keys, row, strict=True)))} == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"c": 77, "ldc": -5, "c_align": 0, "c_order": 9},
        {"beta": 2, "ldc": 0},
        {"pointer_mode": "alpha_vector_beta_zero", "alpha_align": 4, "beta": 2, "c_align": 0},
        {"m": 0, "lda": 0, "ldd": 0, "a_align": 0, "b_align": 0, "d_align": 0},
        {"k": 0, "a_align": 0, "b_align": 0},
        {"batch": 0, "d_align": 0},
        {"d_stride": -1, "alpha_stride": -1},
        {"batch": 3, "d_batch": "pointers"},
        {"transa": "C", "lda": 32, "a_align": 1, "d_align": 4},
        {"epilogue": "bias", "bias": "i32", "bias_align": 4},
        {"m": 2**31 - 1, "lda": 2**31, "ldd": 2**31},
        {"a_order": "col32", "lda": 2048, "d_order": "col32_2r_4r4", "ldd": 2048},
        FLOAT
        | {"a_scale": "outer", "a_scale_align": 4, "b_scale": "vec32_ue8m0", "b_scale_align": 1},
        FLOAT | {"d": "e2m1", "d_out_scale": "vec16_ue4m3", "d_out_scale_align": 1},
        BIAS | BATCH,
        GELU_AUX | {"aux_scale_align": 4, "aux_amax_align": 4},
        RELU_AUX | BATCH | {"epilogue": "drelu"},
    ],
    ids=str,
)
def test_unusual_but_valid(changes):
    assert check(PLAIN | changes) == (VALID, "")


BAD_VALUES = [
    *((INVALID, {size: -1}, f"{size} is -1") for size in ("m", "n", "k", "batch")),
    *((UNSUPPORTED, {size: 2**31}, f"{size} is 2147483648") for size in ("m", "n", "k", "batch")),
    *(
        (UNSUPPORTED, {key: 99, "beta": 1}, f"{key} is 99")
        for key in (
            *("compute", "scalars", "pointer_mode", "epilogue", "d_out_scale"),
            *(x + suffix for x in "abcd" for suffix in ("", "_order", "_batch", "_scale")),
        )
    ),
    (INVALID, {"sm_count_target": -1}, "sm_count_target is -1"),
    (INVALID, {"transb": 3}, "transb is 3"),
    (UNSUPPORTED, {"transc": "T", "beta": 1}, "transc must be N"),
    (INVALID, {"lda": 63}, "lda is 63, below the 64 rows of A"),
    (INVALID, {"b_order": "row"}, "ldb is 32, below the 48 columns of B"),
    (INVALID, {"ldc": 1, "beta": 1}, "ldc is 1"),
    (INVALID, DEVICE | {"ldc": 1}, "ldc is 1"),
    (INVALID, {"ldd": 0}, "ldd is 0"),
    (INVALID, {"m": 63, "a_order": "col4_4r2_8c", "lda": 32 * 63}, "lda is 2016, below the 2048"),
    (UNSUPPORTED, {"a": "i4", "a_order": "col32"}, "a_order is col32, which cannot hold i4"),
    (UNSUPPORTED, {"lda": 2**62}, "lda is 4611686018427387904, so A spans"),
    (UNSUPPORTED, BATCH | {"a_stride": 2**62}, "a_stride is 4611686018427387904"),
    (UNSUPPORTED, BATCH | {"b_stride": -8}, "b_stride is -8"),
    (UNSUPPORTED, BATCH | DEVICE | {"beta_stride": -1}, "beta_stride is -1"),
    (UNSUPPORTED, {"batch": 2**30, "k": 2**30}, "batch is 1073741824, so A has"),
    (INVALID, {"batch": 2}, "d_stride is 0, so the entries of D overlap"),
    (UNSUPPORTED, {"a": "f16"}, "compute is 32i, which cannot multiply f16 by i8"),
    (UNSUPPORTED, {"compute": "32f"}, "scalars is i32"),
    (UNSUPPORTED, {"c": "f32", "beta": 1}, "c is f32"),
    (UNSUPPORTED, {"epilogue": "gelu"}, "epilogue is gelu"),
    (UNSUPPORTED, {"epilogue": "bias"}, "bias is f32, not i32"),
    (UNSUPPORTED, {"a_scale_align": 4}, "a_scale needs"),
    (UNSUPPORTED, {"d_amax_align": 4}, "d_amax needs"),
    (UNSUPPORTED, FLOAT | {"c_scale": "outer", "beta": 1}, "c_scale is outer"),
    (UNSUPPORTED, FLOAT | {"d_scale": "vec32_ue8m0"}, "d_scale is vec32_ue8m0"),
    (INVALID, FLOAT | {"d_out_scale": "vec32_ue8m0"}, "d_out_scale is set, but D is f32"),
    (INVALID, FLOAT | {"d": "e4m3", "d_out_scale_align": 16}, "d_out_scale is scalar"),
    (UNSUPPORTED, BIAS | {"bias": "e4m3"}, "bias is e4m3"),
    (INVALID, BIAS | BATCH | {"epilogue": "bgrada", "bias_stride": 63}, "bias_stride is 63"),
    (INVALID, FLOAT | {"aux_amax_align": 4}, "aux_amax is set"),
    (INVALID, RELU_AUX | {"aux_scale_align": 4}, "aux_scale is set"),
    (UNSUPPORTED, GELU_AUX | {"aux": "b1"}, "aux is b1"),
    (INVALID, GELU_AUX | {"aux_ld": 56}, "aux_ld is 56"),
    (INVALID, GELU_AUX | BATCH, "aux_stride is 0"),
    (INVALID, RELU_AUX | {"aux_ld": 64}, "aux_ld is 64, not a multiple of 128"),
    (INVALID, RELU_AUX | BATCH | {"aux_stride": 6152}, "aux_stride is 6152, not a multiple"),
]


@pytest.mark.parametrize(("verdict", "changes", "text"), BAD_VALUES, ids=[x[2] for x in BAD_VALUES])
def test_bad_value_is_named(verdict, changes, text):
    for has_data in (True, False):
        found, why = check(PLAIN | changes, has_data)
        assert (found, why[: len(text)]) == (verdict, text)


BAD_ADDRESSES = [
    *(({f"{x}_align": 0, "beta": 1}, f"{x} is a null pointer") for x in "abcd"),
    ({"d_align": 2}, "d is not aligned to its 4-byte elements"),
    ({"a_batch": "pointers", "a_align": 4}, "a is not aligned to its 8-byte elements"),
    (DEVICE | {"alpha_align": 0}, "alpha is a null pointer"),
    (DEVICE | {"beta_align": 2}, "beta is not aligned to its 4-byte elements"),
    *((FLOAT | {"b_scale": mode}, "b_scale is a null pointer") for mode in SCALE_MODES[1:]),
    (FLOAT | {"a_scale_align": 1}, "a_scale is not aligned to its 4-byte elements"),
    (FLOAT | {"d": "e4m3", "d_out_scale": "vec32_ue8m0"}, "d_out_scale is a null pointer"),
    (FLOAT | {"d_amax_align": 2}, "d_amax is not aligned to its 4-byte elements"),
    (BIAS | {"bias_align": 0}, "bias is a null pointer"),
    (GELU_AUX | {"aux_align": 0}, "aux is a null pointer"),
    (GELU_AUX | {"aux_amax_align": 1}, "aux_amax is not aligned to its 4-byte elements"),
]


@pytest.mark.parametrize(("changes", "text"), BAD_ADDRESSES, ids=[x[1] for x in BAD_ADDRESSES])
def test_bad_address_is_named_once_there_is_data(changes, text):
    assert check(PLAIN | changes) == (INVALID, text)
    assert is_valid(changes, has_data=False)


def test_c_in_place_must_be_laid_out_as_d():
    def address(x):
        before, after = parse(PLAIN).raw, parse(PLAIN | {f"{x}_align": 4}).raw
        start = next(i for i in range(len(before)) if before[i] != after[i])
        return slice(start, start + 8)

    def verdict(changes):
        problem = parse(PLAIN | changes)
        problem[address("c")] = problem[address("d")]
        return library().problem_check(problem, True, parse(PLAIN))

    assert verdict({"beta": 1}) == VALID
    assert verdict({"beta": 1, "ldc": 65}) == INVALID
    assert verdict({"beta": 1, "ldc": 0}) == INVALID
    assert verdict({"beta": 0, "ldc": 65}) == VALID
    assert verdict(FLOAT | DEVICE | {"c": "f16", "d": "e4m3"}) == VALID


@pytest.mark.parametrize("order", ["col", "row"])
def test_overlap_and_extent_of_d_agree_with_counting(order):
    small = itertools.product(range(1, 4), range(1, 4), range(7), range(1, 5), range(20))
    for m, n, pad, batch, stride in small:
        inner, lines = (m, n) if order == "col" else (n, m)
        ld = inner + pad
        starts = [z * stride + line * ld for z in range(batch) for line in range(lines)]
        places = {start + i for start in starts for i in range(inner)}
        changes = {"m": m, "n": n, "batch": batch, "ldd": ld, "d_stride": stride, "d_order": order}
        assert is_valid(changes) == (len(places) == batch * m * n), changes
        assert library().strided_bytes(parse(PLAIN | changes), 3) == 4 * (max(places) + 1)


@pytest.mark.parametrize(
    ("changes", "size"),
    [
        ({"a": "i4", "m": 3, "k": 3, "lda": 4}, 6),
        ({"transa": "T", "lda": 40}, 63 * 40 + 32),
        ({"k": 33, "a_order": "col32_2r_4r4", "lda": 4096}, 4096 + 2048),
        ({"k": 0}, 0),
    ],
)
def test_bytes_of_one_entry(changes, size):
    assert library().entry_bytes(parse(PLAIN | changes), 0) == size


def test_bytes_of_scales():
    def sizes(role, **changes):
        problem = parse(PLAIN | {"m": 130, "n": 300, "k": 520, "batch": 2} | changes)
        return [library().scale_bytes(problem, ROLES.index(role), mode) for mode in range(7)]

    assert sizes("a") == [4, 512 * 2 * 9, 512 * 2 * 5, 4 * 130, 4 * 130 * 5, 4 * 2 * 8, 8]
    assert sizes("b", b_stride=1) == [4, 1024 * 3 * 9, 1024 * 3 * 5, 1200, 8 * 1500, 8 * 3 * 8, 8]
    assert sizes("d", d_batch="pointers")[1:3] == [1024 * 3 * 3, 1024 * 3 * 2]


sizes = st.sampled_from([0, 1, 2, 64, 2**16, 2**24, 2**31 - 1])
steps = st.sampled_from([-(2**63), -1, 0, 64, 2**24, 2**31, 2**40, 2**48, 2**63 - 1])
extremes = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(["m", "n", "k", "batch"], sizes)
    | dict.fromkeys(["lda", "ldb", "ldd", "a_stride", "b_stride", "d_stride"], steps),
)


@given(extremes)
def test_extreme_sizes_are_named_or_have_true_extents(changes):
    pairs = PLAIN | {"batch": 1} | changes
    verdict, why = check(pairs)
    if verdict != VALID:
        key, _, value = why.replace(",", "").split()[:3]
        assert int(value) == pairs.get(key, 0)
        return
    m, n, k, batch = (pairs[key] for key in ("m", "n", "k", "batch"))
    for x, rows, columns, width in (("a", m, k, 1), ("b", k, n, 1), ("d", m, n, 4)):
        span = (batch - 1) * pairs.get(f"{x}_stride", 0) + (columns - 1) * pairs[f"ld{x}"] + rows
        expected = width * span if rows and columns and batch else 0
        assert library().strided_bytes(parse(pairs), ROLES.index(x)) == expected
