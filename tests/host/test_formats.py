"""Every code of every format, through the kernels' own conversions, against ml_dtypes."""

import ctypes

import ml_dtypes
import numpy as np
import pytest

from formats import ELEMENT_TYPES, FORMATS, code_count, decode
from support import compile_cuda

# Casts of NaN and of values out of range are what these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FP6 = ("e2m3", "e3m2")
SCALE_UE4M3, SCALE_UE8M0 = 1, 2


@pytest.fixture(scope="module")
def call():
    path = compile_cuda("formats.so", ["tests/host/formats.cu"], ["-shared", "-Xcompiler=-fPIC"])
    library = ctypes.CDLL(str(path))
    library.convert_words.restype = ctypes.c_bool

    def call(name, *arguments, count):
        passed = [a.ctypes if isinstance(a, np.ndarray) else a for a in arguments]
        return getattr(library, name)(*passed, ctypes.c_size_t(count))

    return call


def every_code(name):
    return np.arange(1 << FORMATS[name].bits, dtype=np.uint32)


def values_of(name, codes):
    """What ml_dtypes makes of the codes. The two spare bits of an FP6 byte mean nothing."""
    return decode(name, codes & (code_count(name) - 1))


def to_words(codes, bits):
    shifts = np.arange(0, 32, bits, dtype=np.uint32)
    return np.bitwise_or.reduce(codes.reshape(-1, len(shifts)) << shifts, axis=1)


def from_words(words, bits):
    shifts = np.arange(0, 32, bits, dtype=np.uint32)
    return (words[..., None] >> shifts & np.uint32(2**bits - 1)).reshape(*words.shape[:-1], -1)


def assert_same(got, wanted):
    """NaN equals NaN, and zeros must have the same sign."""
    np.testing.assert_array_equal(got, wanted)
    zeros = wanted == 0
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(wanted[zeros]))


def with_neighbours(values):
    values = np.asarray(values, np.float32)
    return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])


def random_floats(count):
    return np.random.default_rng(0).integers(1 << 32, size=count, dtype=np.uint32).view(np.float32)


def hard_values(name):
    """Each value of the type, each tie between two, the FP32 values beside those, and extremes."""
    values = np.unique(values_of(name, every_code(name)))
    values = values[np.isfinite(values)]
    first_overflow = values[-1] + (values[-1] - values[-2]) / 2
    extremes = np.array([0, 1e-45, first_overflow, 2 * values[-1], 2.0**31, np.inf, np.nan])
    ties = (values[:-1] + values[1:]) / 2
    chosen = with_neighbours(np.concatenate([values, ties, extremes, -extremes]))
    return np.concatenate([chosen, random_floats(10_000)])


# ---- One code at a time, as the epilogue and the reference kernel read and write them ----


@pytest.mark.parametrize("name", [x for x in ELEMENT_TYPES if FORMATS[x].bits <= 16])
def test_decodes_every_code(call, name):
    codes = every_code(name)
    values = np.empty(len(codes), np.float32)
    call("decode_all", FORMATS[name].cuda_type, codes, values, count=len(codes))
    assert_same(values, values_of(name, codes))


@pytest.mark.parametrize("name", ["f32", "i32"])
def test_decodes_wide_codes(call, name):
    codes = random_floats(10_000).view(np.uint32)
    values = np.empty(len(codes), np.float32)
    call("decode_all", FORMATS[name].cuda_type, codes, values, count=len(codes))
    assert_same(values, values_of(name, codes).astype(np.float32))


@pytest.mark.parametrize(
    ("mode", "dtype", "mask"),
    [(SCALE_UE4M3, ml_dtypes.float8_e4m3fn, 0x7F), (SCALE_UE8M0, ml_dtypes.float8_e8m0fnu, 0xFF)],
    ids=["ue4m3", "ue8m0"],
)
def test_decodes_every_scale(call, mode, dtype, mask):
    codes = np.arange(256, dtype=np.uint32)
    values = np.empty(256, np.float32)
    call("decode_scales", mode, codes, values, count=256)
    assert_same(values, (codes & mask).astype(np.uint8).view(dtype).astype(np.float32))


def encoded(call, name, values):
    """The values that `values` become in the type."""
    fours = np.resize(values, (-(-len(values) // 4), 4)).view(np.uint32)
    call("encode_fours", FORMATS[name].cuda_type, fours, count=len(fours))
    codes = from_words(fours, FORMATS[name].bits)[:, :4].ravel()
    return values_of(name, codes[: len(values)])


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_16_bit_output_rounds_to_even_and_overflows_to_infinity(call, name):
    values = hard_values(name)
    assert_same(encoded(call, name, values), values.astype(FORMATS[name].dtype).astype(np.float64))


@pytest.mark.parametrize("name", ["e4m3", "e5m2", "e2m1"])
def test_narrow_output_rounds_to_even_and_saturates(call, name):
    dtype = FORMATS[name].dtype
    largest = np.float32(ml_dtypes.finfo(dtype).max)
    values = hard_values(name)
    wanted = values.clip(-largest, largest).astype(dtype).astype(np.float64)
    wanted[np.isnan(values)] = largest if name == "e2m1" else np.nan
    assert_same(encoded(call, name, values), wanted)


@pytest.mark.parametrize("name", ["i8", "i32"])
def test_integer_output_rounds_to_even_and_saturates(call, name):
    limits = np.iinfo(FORMATS[name].dtype)
    values = hard_values("i8")
    wanted = np.nan_to_num(np.rint(values.astype(np.float64)), nan=0).clip(limits.min, limits.max)
    np.testing.assert_array_equal(encoded(call, name, values), wanted)


def test_ue8m0_output_scale_is_the_next_power_of_two_up(call):
    values = np.abs(
        np.concatenate(
            [
                with_neighbours(2.0 ** np.arange(-149, 129)),
                [np.float32("nan")],
                random_floats(10_000),
            ]
        )
    )
    codes = np.empty(len(values), np.uint32)
    call("encode_scales", values, codes, count=len(values))
    powers = values_of("f32", np.uint32([0x00400000, *(e << 23 for e in range(1, 255))]))
    finite = np.isfinite(values)
    np.testing.assert_array_equal(
        codes[finite], np.searchsorted(powers, values[finite]).clip(max=254)
    )
    assert set(codes[~finite]) == {255}


# ---- Whole words at a time, as the pack pass and the skinny kernel feed the tensor cores ----

NARROW = ["e4m3", "e5m2", *FP6, "e2m1", "i8", "u8", "i4", "u4"]
TO_FP8 = [("e2m1", "e4m3"), ("e2m1", "e5m2"), ("e2m3", "e4m3"), ("e3m2", "e4m3"), ("e3m2", "e5m2")]
SCALABLE = [(source, target) for source in NARROW for target in ("f16", "bf16", "f32")] + TO_FP8
UNSCALED = [("i4", "i8"), ("u4", "i8"), ("f16", "f32"), ("bf16", "f32")]


def converted(call, source, target, codes, scale=1.0):
    source_format, target_format = FORMATS[source], FORMATS[target]
    words = to_words(codes, source_format.bits)
    out = np.empty(len(codes) * target_format.bits // 32, np.uint32)
    arguments = source_format.cuda_type, target_format.cuda_type, ctypes.c_float(scale), words, out
    assert call("convert_words", *arguments, count=len(words))
    if target == "f32":
        out &= 0xFFFFE000  # all that a TF32 instruction reads
    return values_of(target, from_words(out, target_format.bits))


def every_code_in_every_place(name):
    """Shuffled, so that a carry or a sign that strays into a neighbour shows."""
    codes = every_code(name)
    columns = np.tile(codes, (32 // FORMATS[name].bits, max(1, 1024 // len(codes))))
    return np.random.default_rng(0).permuted(columns, axis=1).T.ravel()


@pytest.mark.parametrize(("source", "target"), SCALABLE + UNSCALED)
def test_converts_every_code_exactly(call, source, target):
    codes = every_code_in_every_place(source)
    assert_same(converted(call, source, target, codes), values_of(source, codes))


@pytest.mark.parametrize(("source", "target"), SCALABLE)
def test_applies_each_power_of_two_exactly_if_the_target_holds_the_products(call, source, target):
    codes = every_code_in_every_place(source)
    holder = FORMATS["bf16" if target == "f32" else target].dtype
    tried = 0
    for scale in 2.0 ** np.arange(-127, 128):
        wanted = values_of(source, codes) * scale
        if np.array_equal(wanted.astype(holder).astype(np.float64), wanted, equal_nan=True):
            assert_same(converted(call, source, target, codes, scale), wanted)
            tried += 1
    assert tried > 1


@pytest.mark.parametrize("target", ["f16", "bf16"])
def test_applies_every_nvfp4_scale_exactly(call, target):
    codes = every_code_in_every_place("e2m1")
    for scale in values_of("e4m3", np.arange(128, dtype=np.uint32)):
        assert_same(converted(call, "e2m1", target, codes, scale), values_of("e2m1", codes) * scale)


def test_fp32_rounds_to_the_nearest_tf32(call):
    random = random_floats(10_000)
    ties = (random.view(np.uint32) & 0xFFFFE000 | 0x1000).view(np.float32)
    extremes = np.uint32([0x7F7FFFFF, 0x7F800000, 0x7F800001, 0xFFFFFFFF]).view(np.float32)
    values = np.concatenate([random, with_neighbours(ties), extremes])

    step = 2.0 ** (np.frexp(values)[1].clip(min=-125) - 11)
    wanted = (np.rint(values / step) * step).astype(np.float32)
    assert_same(converted(call, "f32", "f32", values.view(np.uint32)), wanted)
