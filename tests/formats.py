"""Element types, as NumPy and ml_dtypes decode and round them."""

from typing import NamedTuple

import ml_dtypes
import numpy as np


class Format(NamedTuple):
    cuda_type: int
    bits: int  # of storage
    dtype: type


FORMATS = {
    "f32": Format(0, 32, np.float32),
    "f16": Format(2, 16, np.float16),
    "bf16": Format(14, 16, ml_dtypes.bfloat16),
    "e4m3": Format(28, 8, ml_dtypes.float8_e4m3fn),
    "e5m2": Format(29, 8, ml_dtypes.float8_e5m2),
    "ue8m0": Format(30, 8, ml_dtypes.float8_e8m0fnu),
    "e2m3": Format(31, 8, ml_dtypes.float6_e2m3fn),
    "e3m2": Format(32, 8, ml_dtypes.float6_e3m2fn),
    "e2m1": Format(33, 4, ml_dtypes.float4_e2m1fn),
    "i32": Format(10, 32, np.int32),
    "i8": Format(3, 8, np.int8),
    "u8": Format(8, 8, np.uint8),
    "i4": Format(16, 4, ml_dtypes.int4),
    "u4": Format(18, 4, ml_dtypes.uint4),
    "b1": Format(63, 1, np.uint8),
}
ELEMENT_TYPES = [name for name in FORMATS if name != "ue8m0"]  # which only scales have


def is_integer(name):
    return (name[0] in "iu" and name != "ue8m0") or name == "b1"


def code_type(name):
    return np.dtype(f"u{np.dtype(FORMATS[name].dtype).itemsize}")


def code_count(name):
    return 64 if name in ("e2m3", "e3m2") else 2 ** FORMATS[name].bits


def limits(name):
    if name == "b1":
        return 0.0, 1.0
    info = (ml_dtypes.iinfo if is_integer(name) else ml_dtypes.finfo)(FORMATS[name].dtype)
    return float(info.min), float(info.max)


def decode(name, codes):
    with np.errstate(invalid="ignore"):
        return codes.astype(code_type(name)).view(FORMATS[name].dtype).astype(np.float64)


def encode(name, values):
    """Rounds to nearest even. Integers and floats of 8 bits or fewer saturate."""
    values = np.asarray(values, np.float64)
    if is_integer(name):
        values = np.clip(np.rint(np.nan_to_num(values)), *limits(name)).astype(np.int64)
    elif FORMATS[name].bits <= 8:
        values = np.clip(values, *limits(name))
        if code_count(name) < 256:  # FP6 and FP4 have no NaN
            values = np.nan_to_num(values, nan=limits(name)[1])
    with np.errstate(over="ignore", invalid="ignore"):
        codes = values.astype(FORMATS[name].dtype).view(code_type(name))
    return codes & code_type(name).type(code_count(name) - 1)


def rounded(name, values):
    return decode(name, encode(name, values))


def random_values(name, shape, rng):
    if name == "i32":
        return rng.integers(-10000, 10000, shape).astype(np.float64)
    if is_integer(name) or code_count(name) < 256:
        return decode(name, rng.integers(0, code_count(name), shape, np.uint8))
    return rounded(name, rng.standard_normal(shape, np.float32))
