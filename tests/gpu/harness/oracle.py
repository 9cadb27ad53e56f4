"""The right answer, in float64, and how far from it an output may be.

Each quantity is carried with a bound on its error. An output element must lie between the two ends
of that range, each converted to the output's type: so rounding, saturation and overflow are judged
exactly, and an integer result has no leeway at all.
"""

import numpy as np

import formats
from layouts import round_up

from .case import NARROW_FLOATS
from .gemm import BYTE_SCALES

FP32_ROUNDING = 2.0**-21  # a few operations' worth
FP64_ROUNDING = 2.0**-40  # the oracle's own
FP32_UNDERFLOW = 2.0**-120
TANH_ERROR = 2.0**-11  # of the GPU's tanh instruction


def sum_slack(case):
    """The error allowed in a sum of products, as a share of the root of their summed squares."""
    if case.fast:
        return 2.0**-4
    if case.compute.startswith("32f_fast"):
        return 2.0**-7
    if case.a in NARROW_FLOATS or case.b in NARROW_FLOATS:
        return 2.0**-8
    in_blocks = {case.a_scale, case.b_scale} - {"", "scalar", "outer", "per_batch"}
    is_exact = formats.is_integer(case.a) and formats.is_integer(case.b) and not in_blocks
    return FP64_ROUNDING if is_exact else 2.0**-11


def gelu_tanh(x):
    return np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x))


def gelu_slope(x):
    t = gelu_tanh(x)
    return 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * np.sqrt(2 / np.pi) * (1 + 0.134145 * x * x)


def product(a, b):
    return a @ b.swapaxes(1, 2)


def times(factor, values):
    """As in BLAS, a factor of 0 hides NaN."""
    return np.where(factor == 0, 0.0, factor * values)


def around(value, error):
    error = np.where(np.isfinite(value), error, 0)
    return value - error, value + error


def magnitudes(value, error):
    low, high = around(np.abs(value), error)
    return np.maximum(low, 0), high


def largest(value, error):
    return tuple(np.fmax.reduce(x, axis=None, initial=0) for x in magnitudes(value, error))


def integer_ranges(gemm):
    sums = product(gemm.a, gemm.b)
    if gemm.case.compute == "xor":
        sums = product(gemm.a, 1 - gemm.b) + product(1 - gemm.a, gemm.b)
    alpha, sums, beta, c, bias = map(np.int64, (gemm.alpha, sums, gemm.beta, gemm.c, gemm.bias))
    d = (alpha * sums + beta * c + bias).astype(np.int32)
    return {"d": around(np.maximum(d, 0) if gemm.case.epilogue == "relu" else d, 0)}


def before_activation(gemm, rounding):
    a, b = gemm.a * gemm.a_scale, gemm.b * gemm.b_scale
    sums, addend = times(gemm.alpha, product(a, b)), times(gemm.beta, gemm.c * gemm.c_scale)
    error = rounding * (np.abs(sums) + np.abs(addend) + np.abs(gemm.bias))
    sum_error = sum_slack(gemm.case) * np.sqrt(product(a * a, b * b)) + FP32_UNDERFLOW
    error = error + times(np.abs(gemm.alpha), sum_error)
    return sums + addend + gemm.bias, 0 * error if gemm.case.exact else error


def activate(gemm, x, error):
    activation = gemm.case.epilogue.split("_")[0]
    if activation == "relu":
        return np.maximum(x, 0), np.where(x + error < 0, 0, error)
    if activation == "gelu":
        return 0.5 * x * (1 + gelu_tanh(x)), 1.2 * error + TANH_ERROR * np.abs(x)
    if activation == "drelu":
        return np.where(gemm.aux, x, 0), np.where(gemm.aux, error, 0)
    if activation == "dgelu":
        return x * gelu_slope(gemm.aux), 1.2 * error + 8 * TANH_ERROR * np.abs(x)
    return x, error


def block_scales(case, magnitude):
    """The scale of each run of rows, indexed by (batch, column, run), before conversion."""
    block = BYTE_SCALES[case.d_out_scale][1]
    padded = np.zeros((case.batch, case.n, round_up(case.m, block)))
    padded[:, :, : case.m] = magnitude.swapaxes(1, 2)
    scales = padded.reshape(case.batch, case.n, -1, block).max(3) / formats.limits(case.d)[1]
    return np.exp2(np.ceil(np.log2(scales))) if case.d_out_scale == "vec32" else scales


def float_ranges(gemm, image, rounding):
    case, ranges = gemm.case, {}
    x, x_error = before_activation(gemm, rounding)
    y, y_error = activate(gemm, x, x_error)

    if "amax" in gemm.outputs:
        ranges["amax"] = largest(y, y_error)
    if "aux_amax" in gemm.outputs:
        ranges["aux_amax"] = largest(x, x_error)
    if "relu_aux" in case.epilogue:
        ranges["aux"] = tuple(end > 0 for end in around(x, x_error))
    elif "gelu_aux" in case.epilogue:
        ranges["aux"] = around(x * gemm.aux_scale, x_error * gemm.aux_scale)
    if "gradient" in gemm.outputs:
        inputs = {"bgrada": (gemm.a, 0), "bgradb": (gemm.b, 0)}
        terms, errors = inputs.get(case.epilogue, (y, y_error))
        ranges["gradient"] = around(terms.sum(2), (errors + rounding * np.abs(terms)).sum(2))

    d, d_error = y * gemm.d_scale, y_error * gemm.d_scale
    if case.d_out_scale:
        ranges["d_out_scale"] = tuple(block_scales(case, end) for end in magnitudes(d, d_error))
        # Where either of two scales is right, D must agree with the one that was stored.
        stored = gemm.outputs["d_out_scale"].read(image)
        factors = np.minimum(1 / stored, formats.limits("f32")[1])
        factors = factors.repeat(BYTE_SCALES[case.d_out_scale][1], 2).swapaxes(1, 2)[:, : case.m]
        d, d_error = d * factors, d_error * factors
    ranges["d"] = around(d, d_error)
    return ranges


def wrong_elements(name, tensor, image, ends):
    got = tensor.read(image)
    low, high = (np.broadcast_to(formats.rounded(tensor.type, end), got.shape) for end in ends)
    wrong = np.where(np.isnan(low), ~np.isnan(got), ~((low <= got) & (got <= high)))
    if not wrong.any():
        return []
    places = np.argwhere(wrong)
    return [
        f"{len(places)} of {got.size} elements of {name} {got.shape} are wrong, "
        f"between {places.min(0).tolist()} and {places.max(0).tolist()}:",
        *(
            f"  {list(at)} is {got[at]:.10g}, not in [{low[at]:.10g}, {high[at]:.10g}]"
            for at in map(tuple, places[:6].tolist())
        ),
    ]


def stray_writes(gemm, image):
    expected = gemm.memory.image.copy()
    for tensor in gemm.outputs.values():
        tensor.copy(image, expected)
    changed = np.flatnonzero(expected != image)
    if not changed.size:
        return []
    stretches = {name: (x.start, x.start + x.size) for name, x in gemm.outputs.items()}
    return [f"{changed.size} bytes outside the outputs {stretches} changed: {changed[:6].tolist()}"]


def faults(gemm, image, rounding=FP32_ROUNDING):
    """Lines that say what is wrong with memory as the call left it; none if all is right."""
    with np.errstate(all="ignore"):
        is_integer = gemm.case.scalars == "i32"
        ranges = integer_ranges(gemm) if is_integer else float_ranges(gemm, image, rounding)
        lines = stray_writes(gemm, image)
        for name, tensor in gemm.outputs.items():
            lines += wrong_elements(name, tensor, image, ranges[name])
    return lines
