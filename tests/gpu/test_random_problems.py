"""20,000 seeded problems of every kind: each is right, or is invalid and changes nothing."""

import random

import pytest

from harness.case import INTEGERS, NARROW_FLOATS, Case
from harness.gemm import EPILOGUES, ORDERS, POINTER_MODES, SCALE_MODES

pytestmark = pytest.mark.gpu

SEEDS, PROBLEMS_A_SEED = 16, 1250
FLOAT_INPUTS = (*INTEGERS, *NARROW_FLOATS, "f16", "bf16")
FLOAT_OUTPUTS = ("f32", "f32", "f16", "bf16", "e4m3", "e5m2", "e2m1", "i8")
FP32_COMPUTES = ("32f", "32f_pedantic", "32f_fast_16f", "32f_fast_16bf", "32f_fast_tf32")


def rarely(rng, *choices, otherwise=""):
    return rng.choice(choices) if rng.random() < 0.25 else otherwise


def draw_size(rng, most):
    if rng.random() < 0.01:
        return 0
    return rng.choice([rng.randint(1, 9), rng.randint(1, most), 16 * rng.randint(1, most // 16)])


def draw_types(rng):
    kind = rng.random()
    if kind < 0.05:
        return {"a": "b1", "b": "b1", "d": "i32", "compute": rng.choice(["xor", "and"])}
    if kind < 0.3:
        return {"a": rng.choice(INTEGERS), "b": rng.choice(INTEGERS), "d": "i32"}
    if kind < 0.33:
        return {"a": "f32", "b": "f32", "d": "f32", "compute": rng.choice(FP32_COMPUTES)}
    if kind < 0.35:
        return {"a": "f16", "b": "f16", "d": "f16", "compute": rng.choice(["16f", "16f_pedantic"])}
    a = rng.choice(FLOAT_INPUTS)
    b = rng.choice([a, rng.choice(FLOAT_INPUTS)])
    return {"a": a, "b": b, "d": rng.choice(FLOAT_OUTPUTS), "compute": "32f"}


def draw_order(rng, type):
    return rng.choice(ORDERS if type in ("i8", "u8") and rng.random() < 0.3 else ORDERS[:2])


def draw_float_options(rng, fields):
    is_plain = fields["batching"] != "pointers" and fields["orders"][2] in ORDERS[:2]
    quantises = fields["d"] in NARROW_FLOATS and fields["orders"][2] == "col" and is_plain
    quantises = quantises and 0 not in fields["shape"]
    return {
        "a_scale": rarely(rng, *SCALE_MODES),
        "b_scale": rarely(rng, *SCALE_MODES),
        "d_scale": rarely(rng, "scalar", "per_batch"),
        "d_out_scale": rng.choice(["", "vec16", "vec32"]) if quantises else "",
        "amax": rng.random() < 0.15,
        "epilogue": rng.choice(["default", rng.choice(list(EPILOGUES))]) if is_plain else "default",
        "bias": rng.choice(["f32", "f16", "bf16"]),
    }


def draw_lt_options(rng, fields):
    options = {
        "orders": tuple(draw_order(rng, fields[name]) for name in "abd"),
        "pointer_mode": rarely(rng, *POINTER_MODES, otherwise="host"),
        "workspace": rng.choice([0, 4096, 1 << 20]),
        "sm_count": rarely(rng, 1, 2, 7, otherwise=0),
        "c_place": rarely(rng, "apart"),
    }
    if options["pointer_mode"] == "vector_zero":
        options["beta"] = 0
    if fields["d"] != "i32":
        options |= draw_float_options(rng, fields | options)
        if "gelu" in options["epilogue"]:
            options["aux"] = rng.choice(["f32", "f16", "bf16"])
    return options


def draw_case(rng, types):
    api = rng.choice(["lt", "lt", "lt_direct", "lt_direct", "ex", "ex_64", "strided", "batched"])
    batchings = ["strided", "shared_a", "shared_b", *["pointers"] * api.startswith("lt")]
    fields = types | {
        "api": api,
        "shape": (draw_size(rng, 96), draw_size(rng, 96), draw_size(rng, 288)),
        "op": rng.choice(["NN", "NT", "TN", "TN", "TT"]),
        "batch": 1 if api.startswith("ex") else rng.choice([1, 1, 2, 3]),
        "batching": "strided" if api.startswith("ex") else rng.choice(batchings),
        "pad": rarely(rng, 1, 3, 16, otherwise=0),
        "shift": rarely(rng, 1, 2, 4, 8, otherwise=0),
        "gap": rarely(rng, 1, 16, otherwise=0),
        "alpha": rng.choice([1, -3] if types["d"] == "i32" else [1, 0.125, -0.0117]),
        "beta": rng.choice([0, 0, 1, -2]),
        "pointer_mode": rarely(rng, "device", otherwise="host"),
        "workspace": 1 << 20,
    }
    return Case(**fields | (draw_lt_options(rng, fields) if api.startswith("lt") else {}))


def spoil(rng, call):
    """Makes one argument wrong."""
    matrix = rng.choice([call.a, call.b, call.d])
    target, field, value = rng.choice(
        [
            (call, rng.choice(["transa", "transb"]), 7),
            (matrix, "ld", -1),
            (matrix, "type", 77),
        ]
    )
    setattr(target, field, value)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_right_or_refused_with_nothing_changed(workers, seed):
    rng, worker = random.Random(seed), workers["sm86" if seed % 4 == 3 else "force"]
    failures = []
    for _ in range(PROBLEMS_A_SEED):
        try:
            (check_invalid if rng.random() < 0.05 else check_valid)(rng, worker)
        except pytest.fail.Exception as failure:
            failures.append(str(failure))
            if len(failures) == 3:
                break
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def check_valid(rng, worker):
    worker.check(draw_case(rng, draw_types(rng)), tensor_cores=False)


def check_invalid(rng, worker):
    """cuBLAS gets invalid calls. It lacks UINT8, so it cannot run one by an oversight."""
    case = draw_case(rng, {"a": "u8", "b": "u8", "d": "i32"})
    outcome = worker.run(case, lambda gemm: spoil(rng, gemm.call))
    outcome.require(outcome.logged("path") == "cublas", "an invalid call took our path")
    outcome.require(outcome.status != 0 or 0 in case.shape, "an invalid call succeeded")
    outcome.require((outcome.image == outcome.gemm.memory.image).all(), "memory changed")
