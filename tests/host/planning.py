"""Random valid problems, and the plans that the planner makes for them."""

import functools
import json
import subprocess
from types import SimpleNamespace
from typing import NamedTuple

from hypothesis import strategies as st

from layouts import lines_of, round_up
from problem_library import line_of
from support import ROOT, compile_c


class Gpu(NamedTuple):
    family: str
    sm_count: int
    shared_bytes: int


H100 = Gpu("sm90", 132, 227 << 10)
RTX_3090 = Gpu("sm86", 82, 99 << 10)
DEFAULT_SCRATCH = 512 << 20

INTEGERS = ["i8", "u8", "i4", "u4"]
SMALL_FLOATS = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
HALVES = ["f16", "bf16"]
SCALE_MODES = ["scalar", "outer", "vec128", "blk128", "vec32_ue8m0", "vec16_ue4m3"]
TILED_ORDERS = ["col32", "col4_4r2_8c", "col32_2r_4r4"]


@functools.cache
def printer():
    patterns = ["plan*.c", "problem*.c", "instruction.c", "launches.c", "kernel_table.c"]
    sources = sorted(path for pattern in patterns for path in (ROOT / "shim").glob(pattern))
    traps = [
        "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift,bounds",
        "-fsanitize-undefined-trap-on-error",
    ]
    return compile_c("plan_printer", ["tests/host/plan_printer.c", *sources], traps)


def plan_of(problem, gpu, scratch_bytes=DEFAULT_SCRATCH, rank=0):
    """None if there is no plan of that rank."""
    command = [
        printer(),
        *map(str, (gpu.family, gpu.sm_count, scratch_bytes, rank)),
        line_of(problem),
    ]
    output = subprocess.check_output(command, timeout=60)
    return json.loads(output, object_hook=lambda fields: SimpleNamespace(**fields))


def dense(m, n, k, a, b, d, **more):
    """An aligned TN problem, if the sizes allow."""
    integer = {"compute": "32i", "scalars": "i32"} if d == "i32" else {}
    return {
        **{"m": m, "n": n, "k": k, "transa": "T", "a": a, "b": b, "c": d, "d": d},
        **{"lda": k, "ldb": k, "ldc": m, "ldd": m, "compute": "32f", "scalars": "f32"},
        **integer,
        **more,
    }


def sizes(most_bits):
    """Small ones, those at and beside each power of two, and any."""
    powers = st.builds(
        lambda bits, off: (1 << bits) + off, st.integers(1, most_bits), st.sampled_from([0, -1, 1])
    )
    return powers | st.integers(1, 100) | st.integers(1, 1 << most_bits)


gpus = st.sampled_from([H100, RTX_3090])
budgets = st.sampled_from([DEFAULT_SCRATCH, 8 << 30, 32 << 20, 4 << 20, 1_000_001, 65_537, 0])


@st.composite
def arithmetic(draw):
    """Types, scales and an epilogue that go together."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    kind = pick("float", "float", "float", "integer", "bits", "tf32")
    if kind == "bits":
        return {
            "a": "b1",
            "b": "b1",
            "d": "i32",
            "scalars": "i32",
            "compute": pick("xor_popc", "and_popc"),
        }
    if kind == "integer":
        return {
            "a": pick(*INTEGERS),
            "b": pick(*INTEGERS),
            "d": "i32",
            "scalars": "i32",
            "compute": "32i",
        }
    if kind == "tf32":
        return {"a": "f32", "b": "f32", "d": "f32", "scalars": "f32", "compute": "32f_fast_tf32"}

    inputs = pick(INTEGERS, SMALL_FLOATS, HALVES, INTEGERS + SMALL_FLOATS + HALVES)
    pairs = {"a": pick(*inputs), "b": pick(*inputs), "scalars": "f32", "compute": "32f"}
    pairs |= {"d": pick("f32", "bf16", "e4m3", "e2m1", "i8"), "fast_accum": pick(0, 1)}
    for key in pick("", "", "a", "b", "ab", "ab"):
        pairs |= {f"{key}_scale": pick(*SCALE_MODES), f"{key}_scale_align": 16}
    return pairs | pick(
        {},
        {"epilogue": "gelu_bias", "bias_align": 16, "d_amax_align": 4},
        {"epilogue": "bgradb", "bias_align": 16},
        {"epilogue": "dgelu_bgrad", "bias_align": 16, "aux_align": 16},
    )


@st.composite
def layout(draw, key, element, rows, columns):
    orders = ["col", "row"] * 3 + (TILED_ORDERS if element == "i8" else [])
    order = draw(st.sampled_from(orders))
    lines, ld = lines_of(order, rows, columns)
    if order not in TILED_ORDERS:
        ld = round_up(ld, draw(st.sampled_from([128, 1])))
    is_shared = key != "d" and draw(st.booleans())
    return {
        f"ld{key}": ld,
        f"{key}_order": order,
        f"{key}_stride": 0 if is_shared else ld * lines,
        **draw(st.sampled_from([{}, {}, {f"{key}_align": 4}, {f"{key}_batch": "pointers"}])),
    }


@st.composite
def problems(draw, most_bits=14):
    """m and n go up to about 2^most_bits and k further, but no matrix has over 2^36 elements."""
    m, n = draw(sizes(most_bits)), draw(sizes(most_bits))
    n = min(n, (1 << 36) // m)
    k = min(draw(sizes(min(most_bits + 4, 30))), (1 << 36) // max(m, n))
    batch = min(draw(st.just(1) | sizes(17)), (1 << 36) // max(m * n, m * k, n * k))
    problem = {"m": m, "n": n, "k": k, "batch": batch, **draw(arithmetic())}
    problem |= {"transa": draw(st.sampled_from("TN")), "transb": draw(st.sampled_from("NT"))}

    shapes = {"a": (m, k), "b": (k, n), "d": (m, n)}
    for key, shape in shapes.items():
        stored = shape[::-1] if problem.get(f"trans{key}") == "T" else shape
        problem |= draw(layout(key, problem[key], *stored))
    if "bias_align" in problem:
        problem |= {"bias_stride": max(m, n)}
    if "aux_align" in problem:
        problem |= {"aux_ld": m, "aux_stride": m * n}
    return problem | {"c": problem["d"], "ldc": problem["ldd"]}
