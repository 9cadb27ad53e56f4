"""The default mode, scarce scratch memory, graph capture and invalid calls."""

import pytest

from harness.case import Case, cases
from harness.runner import over

pytestmark = pytest.mark.gpu

ODD = (131, 67, 259)
MX = {"a_scale": "vec32", "b_scale": "vec32"}


@over(
    cases(api=["ex", "lt", "lt_direct"], op=["TN", "NN"], shape=ODD),
    cases(api=["strided", "batched"], shape=ODD, batch=3),
    cases(a=["u8", "i4", "e2m3"], api=["ex", "lt"]),
    cases(a="b1", compute="xor"),
    cases(a="e2m1", b="e4m3", d="bf16", **MX),
    cases(a="f16", b="bf16"),
)
def test_default_mode_rescues_refused_calls(workers, case):
    workers["auto"].check(case)


@over(
    cases(a="f16", data="ones", shape=(64, 64, 11528), api=["ex", "lt"], op=["TN", "NN"]),
    cases(d="i8", compute="32i", scalars="f32", alpha=1e-3, epilogue="gelu_bias"),
    cases(a="e4m3", d="bf16", a_scale="outer", b_scale="blk128", shape=(256, 384, 640)),
    cases(api="lt_direct", shape=(0, 8, 16)),
)
def test_default_mode_repairs_known_defects(workers, case):
    workers["auto"].run(case).require_right()


@over(cases(a="bf16", d="bf16", api=["ex", "lt"], shape=(256, 256, 256)))
def test_default_mode_leaves_good_calls_to_cublas(workers, case):
    forwarded, plain = workers["auto"].run(case), workers["cublas"].run(case)
    forwarded.require(forwarded.status == 0 and forwarded.logged("path") == "cublas")
    forwarded.require((forwarded.image == plain.image).all(), "cuBLAS alone gives other bits")


LARGE = {"shape": [(1100, 700, 1030)], "workspace": 0}


@over(
    cases(op=["NN", "NT"], beta=2, **LARGE),
    cases(a="e2m1", d="bf16", epilogue="bias", amax=True, **MX, **LARGE),
    cases(a="e4m3", op="NT", a_scale="outer", b_scale="vec128", pointer_mode="vectors", **LARGE),
    cases(a="f16", op="NT", epilogue=["relu_aux_bias", "bgrada"], **LARGE),
    cases(a="f16", op="NT", epilogue="dgelu_bgrad", shape=(1100, 200, 1030), workspace=0),
    cases(a="e4m3", op="NT", d="e4m3", d_out_scale="vec32", **LARGE),
    cases(op="NT", shape=(200, 200, 300), batch=20, batching=["strided", "pointers"], workspace=0),
    cases(a="b1", compute="xor", op="NT", shape=(600, 500, 9001), workspace=0),
)
def test_panels_when_scratch_is_short(workers, case):
    workers["panels"].check(case)


@over(cases(op="NT", shape=(70, 66, 40001), workspace=0))
def test_k_too_long_for_one_panel(workers, case):
    workers["panels"].check(case, tensor_cores=False)


@over(
    cases(a=["i8", "u4", "e5m2", "bf16"], op="NT", shape=[ODD, (300, 5, 259)], workspace=0),
    cases(a="b1", compute=["xor", "and"], shape=ODD, workspace=0),
    cases(a="e2m1", d="bf16", epilogue="gelu_bias", amax=True, beta=2, workspace=0, **MX),
    cases(a="f16", epilogue=["relu_aux", "gelu_aux", "drelu_bgrad", "bgradb"], workspace=0),
    cases(a="e4m3", d="e2m1", d_out_scale="vec16", shape=ODD, workspace=0),
    cases(api="batched", op="NN", batch=3, shape=ODD, workspace=0),
)
def test_no_scratch_at_all(workers, case):
    workers["no_scratch"].check(case, tensor_cores=False)


@over(
    cases(api=["ex", "lt"], op="NT", beta=2, pointer_mode=["host", "device"], graph=True),
    cases(shape=[ODD, (9, 7, 20001), (96, 80, 11528)], workspace=0, graph=True),
    cases(a="e2m1", d="bf16", amax=True, workspace=[0, 1 << 20], graph=True, **MX),
    cases(a="f16", epilogue="dgelu_bgrad", workspace=0, graph=True),
    cases(api="batched", op="NN", batch=3, graph=True),
)
def test_graph_capture_and_replay(ours, case):
    ours.check(case)


def test_first_call_of_a_process_can_be_captured(workers):
    workers["force"].stop()
    workers["force"].check(Case(api="lt_direct", op="NT", shape=ODD, workspace=0, graph=True))


def argument(name, **fields):
    """Changes fields of the call, or of one of its matrices."""
    return lambda gemm: vars(getattr(gemm.call, name) if name else gemm.call).update(fields)


def attribute(name, value):
    return lambda gemm: gemm.set(name, value)


# cuBLAS does not multiply u8, so it cannot accept one of these by an oversight of its own.
EX, LT = {"a": "u8", "api": "ex"}, {"a": "u8", "api": "lt_direct"}
INVALID_CALLS = {
    "m is -1": (Case(**EX), argument("", m=-1)),
    "transa is 7": (Case(**EX), argument("", transa=7)),
    "lda is 199": (Case(**EX), argument("a", ld=199)),
    "ldb is 199": (Case(**LT), argument("b", ld=199)),
    "ldd is 135": (Case(**LT), argument("d", ld=135)),
    "a is a null pointer": (Case(**LT), argument("a", address=0)),
    "b is 77": (Case(**LT), argument("b", type=77)),
    "d_stride is 8": (Case(batch=2, **LT), argument("d", stride=8)),
    "epilogue is 3": (Case(**LT), attribute("EPILOGUE", 3)),
    "bias is a null pointer": (Case(d="f32", **LT), attribute("EPILOGUE", 4)),
    "a_scale is a null pointer": (Case(d="f32", **LT), attribute("A_SCALE_MODE", 2)),
}


@pytest.mark.parametrize("reason", INVALID_CALLS)
@pytest.mark.parametrize("mode", ["auto", "force"])
def test_invalid_call_is_named_and_changes_nothing(workers, mode, reason):
    outcome = workers[mode].run(*INVALID_CALLS[reason])
    outcome.require(outcome.status != 0, "the call succeeded")
    outcome.require((outcome.image == outcome.gemm.memory.image).all(), "memory changed")
    outcome.require(reason in outcome.log, f"the log does not say: {reason}")
