"""Sizes, transposes, leading dimensions, alignment, orders and batches."""

import pytest

from harness.case import cases
from harness.runner import over

pytestmark = pytest.mark.gpu

OPS = ["TN", "NN", "NT", "TT"]
ONE_OF_EACH_WIDTH = ["i8", "e4m3", "bf16", "i4", "e2m1"]
ALIGNED, ODD = (256, 384, 512), (131, 67, 259)


@over(
    cases(api=["ex", "lt"], op=OPS, shape=[ALIGNED, ODD, (16, 17, 32), (1, 1, 1)]),
    cases(a=["e4m3", "bf16", "i4", "e2m1", "e3m2"], op=OPS, shape=[ALIGNED, ODD]),
    cases(api=["ex_64", "lt_direct"], op=["TN", "NN", "CC"], shape=ODD, workspace=0),
)
def test_transposes(ours, case):
    ours.check(case)


@over(
    cases(a=["i8", "f16"], shape=[(m, 130, 96) for m in (63, 64, 65, 127, 128, 129, 255, 257)]),
    cases(a=["i8", "f16"], shape=[(130, n, 96) for n in (63, 64, 65, 127, 128, 129, 255, 257)]),
    cases(a=["i8", "f16"], shape=[(72, 80, k) for k in (1, 15, 16, 33, 64, 127, 128, 129, 1168)]),
)
def test_tile_edges(ours, case):
    ours.check(case)


@over(
    cases(api=["ex", "lt_direct"], shape=[(0, 8, 16), (8, 0, 16), (70, 9, 0)], beta=[0, 2]),
    cases(a="e4m3", d="bf16", shape=(70, 9, 0), beta=0.5, epilogue="relu_bias", amax=True),
    cases(api="strided", batch=0),
)
def test_empty_sizes(ours, case):
    ours.run(case).require_right()


@over(
    cases(a=ONE_OF_EACH_WIDTH, op=["TN", "NT"], shape=[(1000, 1, 520), (7, 1001, 515)]),
    cases(a=["i8", "bf16"], op=["NN", "TT"], shape=[(1030, 16, 512), (33, 1030, 512)], beta=2),
    cases(a=ONE_OF_EACH_WIDTH, shape=[(1001, 5, 515), (24, 1000, 544)], sm_count=2),
    cases(shape=[(1024, n, 256) for n in (8, 9, 17, 32, 64)] + [(64, 1024, 256), (20001, 3, 64)]),
    cases(a="e2m1", d="bf16", shape=[(1024, 4, 1024), (4, 1024, 1024)], epilogue="gelu_bias"),
)
def test_skinny_shapes(ours, case):
    ours.check(case)


# With these pads A's lines are aligned, and then with one more they are not.
@over(
    cases(
        a=["i8", "i4", "e4m3", "bf16"],
        pad=[23, 24],
        shape=[(4585, 9, 1001), (9, 4585, 1001)],
        sm_count=30,
    ),
    cases(a=["i8", "e4m3", "bf16"], op="NN", pad=[23, 24], shape=[(4585, 20, 1001), (41, 5, 2601)]),
)
def test_skinny_shapes_that_end_inside_a_chunk(ours, case):
    ours.check(case)


TURNED_SHAPES = [(4099, 29, 1299), (8195, 61, 403), (2051, 381, 1171), (1283, 1021, 147)]


@over(
    cases(a=["i8", "e4m3"], op=["NN", "NT"], pad=13, shape=TURNED_SHAPES, sm_count=[0, 4]),
    cases(a=["i8", "u8"], b=["i8", "u8", "i4"], op="NN", shape=(2048, 40, 256), beta=2),
    cases(
        a=["e4m3", "e5m2"], b=["e4m3", "e5m2"], op="NN", shape=(2048, 40, 256), fast=[False, True]
    ),
    cases(
        op="NN", shape=(1024, 40, 256), d="bf16", a_scale="outer", b_scale="outer", epilogue="bias"
    ),
    cases(op="NN", shape=(1024, 40, 256), batch=3, batching=["strided", "shared_a", "shared_b"]),
    cases(op="NN", shape=(1024, 40, 256), orders=("row", "row", "row")),
)
def test_an_operand_that_is_contiguous_along_the_output(workers, case):
    workers["force"].check(case)


@over(
    cases(a=["i8", "bf16"], shape=(2310, 2050, 144)),
    cases(a="e4m3", d="bf16", op="NN", shape=(1300, 1100, 400), sm_count=6),
    cases(a=["i8", "f16"], shape=(130, 130, 64), batch=80),
    cases(shape=(650, 520, 1200), sm_count=[1, 3, 1000]),
)
def test_more_tiles_than_multiprocessors(ours, case):
    ours.check(case)


@over(
    cases(a=["i8", "e4m3", "f16"], shape=[(9, 7, 50001), (96, 80, 11528)], beta=2),
    cases(a="bf16", d="bf16", shape=(128, 128, 8200), epilogue="relu_bias", workspace=[0, 1024]),
    cases(a="bf16", shape=(70, 66, 4104), batch=3),
)
def test_long_k_gives_the_same_bits_twice(ours, case):
    first, second = ours.check(case), ours.run(case)
    second.require((first.image == second.image).all(), "two runs differ")


@over(
    cases(a=["i8", "e4m3"], op=["TN", "NN"], shape=(528, 27, 6160), sm_count=[0, 48, 20]),
    cases(a="bf16", shape=(528, 27, 6160), sm_count=[0, 48, 20]),
    cases(a="e2m1", a_scale="vec16", b_scale="vec16", shape=[(2000, 9, 7968), (2992, 50, 6016)]),
    cases(a="e4m3", a_scale="vec128", b_scale="vec128", shape=(256, 40, 8192)),
    cases(a="bf16", d="bf16", shape=(250, 31, 4104), batch=2, beta=2, epilogue="gelu_bias"),
    cases(a="e4m3", d="e4m3", c="bf16", shape=(256, 32, 8192), amax=True),
)
def test_on_hopper_a_cluster_adds_the_parts_of_k(workers, case):
    outcome = workers["force"].check(case)
    if outcome.logged("arch") == "sm90":
        outcome.require("finish" not in outcome.logged("kernel"), "the parts went through memory")


@over(
    cases(a=ONE_OF_EACH_WIDTH, op=["TN", "NT"], pad=[1, 32], shape=(128, 96, 256), beta=1),
    cases(a=ONE_OF_EACH_WIDTH, op=["TN", "NT"], shift=[1, 4], shape=(128, 96, 256)),
    cases(a=["i8", "e2m1"], op=["TN", "NN"], shift=3, pad=3, shape=(520, 5, 256)),
    cases(a="e4m3", d=["bf16", "e4m3"], shift=[0, 1], pad=[0, 1], epilogue="bias", beta=1),
)
def test_padding_and_misalignment(ours, case):
    ours.check(case)


MIXED_ORDERS = [("row", "row", "row"), ("row", "col", "col"), ("col", "col", "row")]
TILED_ORDERS = [("col32", b, "col32") for b in ("col32", "col4_4r2_8c", "col32_2r_4r4")]


@over(
    cases(a=["i8", "bf16"], orders=MIXED_ORDERS, op=["TN", "NN"], shape=ODD, beta=2),
    cases(a="bf16", d="bf16", orders=MIXED_ORDERS, shape=[ODD, (600, 9, 128)], epilogue="bias"),
    cases(orders=TILED_ORDERS, op="NT", shape=[ALIGNED, ODD, (19, 700, 96)], api="lt_direct"),
    cases(orders=TILED_ORDERS, op="NT", d="i8", compute="32i", scalars="f32", alpha=5e-4, beta=1),
    cases(orders=[("col4_4r2_8c", "col", "col32_2r_4r4")], op=["TN", "NT"], batch=2, pad=32),
    cases(orders=[("col32_2r_4r4", "row", "col4_4r2_8c")], beta=1),
)
def test_orders(ours, case):
    ours.check(case)


BATCHINGS = ["strided", "pointers", "interleaved", "shared_a", "shared_b"]


@over(
    cases(api=["strided", "batched"], op=["TN", "NN"], batch=5, gap=[0, 7], beta=2),
    cases(a=["i8", "bf16"], batching=BATCHINGS, batch=3, shape=[(128, 96, 128), ODD], beta=2),
    cases(a=["i8", "e2m1"], batching=BATCHINGS, batch=3, shape=(300, 5, 131), gap=1),
    cases(batching="shared_c", c_place="apart", batch=3, beta=2, epilogue="bias"),
    cases(api="strided", shape=(2, 3, 5), batch=66000),
)
def test_batches(ours, case):
    ours.check(case)


@over(
    cases(a=["i8", "f16"], c_place=["apart", "broadcast"], beta=3, shape=[ODD, (500, 9, 64)]),
    cases(c_place="broadcast", beta=3, orders=("row", "row", "row"), batch=[1, 2]),
    cases(a="e4m3", d=["bf16", "e4m3"], c="f16", c_place=["null", "apart"]),
)
def test_where_c_is(ours, case):
    ours.check(case)
