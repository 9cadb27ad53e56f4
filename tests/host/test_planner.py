"""What every plan must keep to, on an H100 and an RTX 3090. Planning needs no GPU."""

import itertools
import math
from collections import defaultdict

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from layouts import round_up
from planning import (
    H100,
    HALVES,
    INTEGERS,
    RTX_3090,
    SMALL_FLOATS,
    budgets,
    dense,
    gpus,
    plan_of,
    problems,
    sizes,
)

LARGEST_MAGNITUDE = {"i8": 128, "u8": 255, "i4": 8, "u4": 15}

either_gpu = pytest.mark.parametrize("gpu", [H100, RTX_3090], ids=["H100", "RTX3090"])


def kernels(plan):
    return [launch.kernel for launch in plan.launches]


def main_loops(plan):
    return [launch for launch in plan.launches if hasattr(launch, "tile")]


def packed_axes(launch):
    return [axis for axis, rows in enumerate(launch.rows) if rows.offset >= 0]


# ---- Any problem, with any scratch, in any of the tilings that the cost model weighs ----


def assert_launches_fit(plan, gpu):
    for launch in plan.launches:
        x, y, z = launch.grid
        assert 0 < x < 2**31 and 0 < y < 2**16 and 0 < z < 2**16
        assert 0 < launch.threads <= 1024 and launch.threads % 32 == 0
        assert launch.shared_bytes <= gpu.shared_bytes
        assert x % max(launch.cluster[0], 1) == 0 and math.prod(launch.cluster) <= 8
        if launch.kernel.startswith("wgmma"):
            assert gpu.family == "sm90" and launch.stages >= 2
            # A cluster that shares k has one tile, since it adds its sums in the ring.
            assert y == launch.cluster[1] and (y == 1 or x == launch.total)
    if gpu.family == "sm86":
        assert not any(launch.is_fp8 or max(launch.cluster) > 1 for launch in main_loops(plan))


def assert_panels_cover_the_output_once(plan, problem):
    """Of several tiers only one runs, so each must cover it all."""
    tiers = defaultdict(list)
    for launch in plan.launches:
        if launch.writes_results and launch.kernel != "sums":
            tiers[launch.tier].append(list(zip(launch.first, launch.count, strict=True)))
    assert tiers
    for panels in tiers.values():
        cuts = [sorted(set(spans)) for spans in zip(*panels, strict=True)]
        assert sorted(map(tuple, panels)) == list(itertools.product(*cuts))
        ends = [list(itertools.accumulate(count for _, count in cut)) for cut in cuts]
        for cut, end in zip(cuts, ends, strict=True):
            assert [first for first, _ in cut] == [0, *end[:-1]]
        x, y, batch = (end[-1] for end in ends)
        assert {x, y} == {problem["m"], problem["n"]} and batch == problem["batch"]


def assert_tiles_cover_each_panel(plan, problem):
    for launch in main_loops(plan):
        for count, tile, tiles in zip(launch.count[:2], launch.tile, launch.tiles, strict=True):
            assert tile * tiles == round_up(count, tile)
        assert launch.total == math.prod(launch.tiles) * launch.count[2] * launch.splits
        assert launch.splits * launch.k_per_split >= problem["k"]
        assert launch.splits == 1 or not launch.writes_results


def rows_extent(launch, axis):
    rows, count = launch.rows[axis], launch.count[axis]
    entry = (count - 1) * rows.row_step + rows.bytes
    return rows.offset, rows.offset + (launch.count[2] - 1) * rows.batch_step + entry


def assert_scratch_is_enough_and_not_shared(plan):
    for launch in main_loops(plan):
        extents = [rows_extent(launch, axis) for axis in packed_axes(launch)]
        if not launch.writes_results:
            sums = launch.output
            assert sums.line_step >= launch.count[0]
            assert sums.batch_step >= sums.line_step * launch.count[1]
            entries = launch.count[2] * launch.splits
            extents.append((sums.offset, sums.offset + 4 * sums.batch_step * entries))
        bounds = [0, *itertools.chain(*sorted(extents)), plan.scratch_bytes]
        assert bounds == sorted(bounds)


def assert_main_loops_read_what_was_last_packed(plan):
    def contents(launch, axis):
        return launch.rows[axis], launch.first[axis], launch.count[axis], launch.first[2]

    held = {}
    for launch in plan.launches:
        if launch.kernel == "pack":
            held |= {axis: contents(launch, axis) for axis in packed_axes(launch)}
        elif hasattr(launch, "tile"):
            assert all(held[axis] == contents(launch, axis) for axis in packed_axes(launch))
            for rows in launch.rows:
                assert rows.address % 16 == rows.row_step % 16 == rows.batch_step % 16 == 0


def assert_sound(plan, problem, gpu, budget):
    assert plan.scratch_bytes <= budget
    assert_launches_fit(plan, gpu)
    assert_tiles_cover_each_panel(plan, problem)
    assert_scratch_is_enough_and_not_shared(plan)
    assert_main_loops_read_what_was_last_packed(plan)
    if not plan.cut_short:
        assert_panels_cover_the_output_once(plan, problem)


@settings(max_examples=600)
@given(problems() | problems(most_bits=30), gpus, budgets, st.just(0) | st.integers(0, 30))
def test_every_plan_is_sound(problem, gpu, budget, rank):
    plan = plan_of(problem, gpu, budget, rank) or plan_of(problem, gpu, budget)
    assert_sound(plan, problem, gpu, budget)


@either_gpu
@pytest.mark.parametrize(
    "problem",
    [
        dense(8191, 8191, 8191, "i8", "i8", "i32", batch=1),
        dense(16, 16, 16, "i8", "i8", "i32", batch=200_000, d_stride=256),
        dense(16, 1, 1 << 18, "i8", "i8", "f32", transa="N", lda=16, batch=60_000, d_stride=16),
        dense(1 << 23, 1 << 23, 16, "i8", "i8", "i32", batch=1),
    ],
    ids=["scratch", "batch", "batch times splits", "tiles"],
)
def test_a_problem_past_a_limit_goes_in_panels(gpu, problem):
    plan = plan_of(problem, gpu, 64 << 20)
    assert len(main_loops(plan)) > 1 and not plan.cut_short
    assert_sound(plan, problem, gpu, 64 << 20)


@either_gpu
@pytest.mark.parametrize(("m", "n"), [(64, 64), (4096, 4096), (50_000, 1)])
def test_int32_sums_never_wrap_into_a_float_output(gpu, m, n):
    for a, b in itertools.combinations_with_replacement(INTEGERS, 2):
        longest_safe = (2**31 - 1) // (LARGEST_MAGNITUDE[a] * LARGEST_MAGNITUDE[b])
        for k in (longest_safe + 1, 2 * longest_safe - 1):
            loops = main_loops(plan_of(dense(m, n, k, a, b, "f32"), gpu, 8 << 30))
            assert loops and all(launch.k_per_split <= longest_safe for launch in loops), (a, b, k)


# ---- The choice of kernels ----


@either_gpu
@pytest.mark.parametrize("n", [8, 1001])
def test_every_pair_of_types_runs_on_tensor_cores(gpu, n):
    for a, b in itertools.product(INTEGERS + SMALL_FLOATS + HALVES, repeat=2):
        plan = plan_of(dense(999, n, 1003, a, b, "f32", transa="N", lda=999), gpu)
        assert main_loops(plan) and "reference" not in kernels(plan), (a, b)


@given(
    st.sampled_from(["i8", "u8", "f16", "bf16", "e4m3", "e5m2", "b1"]),
    sizes(14),
    sizes(14),
    sizes(7),
    gpus,
)
def test_operands_in_the_right_form_are_not_packed(element, m, n, k, gpu):
    assume(element not in SMALL_FLOATS or gpu == H100)
    bits = {"compute": "and_popc"} if element == "b1" else {}
    problem = dense(m, n, 128 * k, element, element, "i32" if bits else "f32", **bits)
    for budget in (0, 1 << 29):
        plan = plan_of(problem, gpu, budget)
        assert main_loops(plan) and "pack" not in kernels(plan)


@either_gpu
@pytest.mark.parametrize(
    "change", [{"transa": "N", "lda": 1028}, {"lda": 1025}, {"a_align": 8}, {"a": "i4"}], ids=str
)
def test_only_the_operand_in_the_wrong_form_is_packed(gpu, change):
    (launch,) = main_loops(plan_of(dense(1024, 1024, 1024, "i8", "i8", "i32") | change, gpu))
    assert packed_axes(launch) == [0]


def test_without_wgmma_an_aligned_nn_operand_is_packed():
    problem = dense(1024, 1024, 1024, "i8", "i8", "i32", transa="N")
    (launch,) = main_loops(plan_of(problem, RTX_3090))
    assert packed_axes(launch) == [0]


@either_gpu
@pytest.mark.parametrize("change", [{}, {"lda": 8193}, {"a": "i4", "transa": "T"}], ids=str)
def test_a_large_operand_times_a_few_rows_is_not_copied(gpu, change):
    plan = plan_of(dense(8192, 8, 8192, "i8", "i8", "i32", transa="N") | change, gpu)
    reader = "wgmma_128x32_turned" if gpu == H100 and not change else "skinny"
    assert reader in kernels(plan) and "pack" not in kernels(plan)


@pytest.mark.parametrize(("element", "output"), [("i8", "i32"), ("e4m3", "bf16")])
def test_hopper_runs_aligned_nn_bytes_with_no_scratch(element, output):
    problem = dense(4096, 4096, 4096, element, element, output, transa="N")
    (kernel,) = kernels(plan_of(problem, H100, scratch_bytes=0))
    assert "turned" in kernel


@pytest.mark.parametrize("transa", "TN")
def test_hopper_shares_a_long_k_in_clusters_with_no_scratch(transa):
    problem = dense(512, 32, 8192, "i8", "i8", "i32", transa=transa)
    (launch,) = plan_of(problem, H100, scratch_bytes=0).launches
    assert launch.cluster[1] > 1 and launch.k_per_split >= 8192


@pytest.mark.parametrize("n", [1, 16, 100])
@pytest.mark.parametrize("mode", ["vec16_ue4m3", "vec32_ue8m0"])
def test_hopper_widens_fp4_weights_as_they_lie(mode, n):
    scales = {"a_scale": mode, "b_scale": mode, "a_scale_align": 16, "b_scale_align": 16}
    (launch,) = main_loops(plan_of(dense(14336, n, 8192, "e2m1", "e2m1", "bf16", **scales), H100))
    assert "widening" in launch.kernel and packed_axes(launch) == [1]


@either_gpu
def test_with_no_scratch_an_operand_that_needs_packing_takes_the_reference_kernel(gpu):
    plan = plan_of(dense(1001, 1001, 1001, "i8", "i8", "i32"), gpu, scratch_bytes=0)
    assert kernels(plan) == ["reference"]
    assert "scratch" in plan.why_slow


@given(problems(), gpus)
def test_pedantic_compute_types_take_the_reference_kernel(problem, gpu):
    assume(problem["a"] != "b1")
    plan = plan_of(problem | {"compute": problem["compute"][:3] + "_pedantic"}, gpu)
    assert [name for name in kernels(plan) if name != "sums"] == ["reference"]
    assert plan.scratch_bytes == 0 and not plan.why_slow


@given(problems(), gpus, st.integers(1, 200))
def test_sm_count_target_plans_as_for_a_gpu_of_that_size(problem, gpu, target):
    plan = plan_of(problem | {"sm_count_target": target}, gpu)
    assert plan == plan_of(problem, gpu._replace(sm_count=min(target, gpu.sm_count)))
    for launch in plan.launches:
        assert not launch.kernel.startswith("wgmma") or math.prod(launch.grid) <= target


@either_gpu
@pytest.mark.parametrize("size", ["m", "n", "batch"])
def test_an_empty_output_launches_nothing(gpu, size):
    assert plan_of(dense(64, 64, 64, "i8", "i8", "i32") | {size: 0}, gpu).launches == []


@either_gpu
def test_k_of_zero_still_writes_the_output(gpu):
    problem = dense(64, 48, 0, "i8", "i8", "i32", lda=1, ldb=1, batch=1)
    assert_panels_cover_the_output_once(plan_of(problem, gpu), problem)
