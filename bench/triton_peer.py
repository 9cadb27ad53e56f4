"""A plain Triton kernel for MXFP8 and MXFP4, at the best of three tilings.

It answers as bench/timer does, for TN problems that the tiles divide and that are larger than L2.
"""

import functools
import sys

import torch
import triton
import triton.language as tl

from timers import pairs_of

TILINGS = [(128, 128, 128, 8), (128, 256, 128, 8), (128, 128, 64, 4)]  # m, n, k and warps


@triton.jit  # type: ignore[untyped-decorator]
def mx_gemm(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    d: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    FORMAT: tl.constexpr,
    PER_BYTE: tl.constexpr,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for step in range(K // TILE_K):
        along = step * (TILE_K // PER_BYTE) + tl.arange(0, TILE_K // PER_BYTE)
        blocks = step * (TILE_K // 32) + tl.arange(0, TILE_K // 32)
        a_tile = tl.load(a + rows[:, None] * (K // PER_BYTE) + along[None, :])
        b_tile = tl.load(b + columns[None, :] * (K // PER_BYTE) + along[:, None])
        a_scale = tl.load(a_scales + rows[:, None] * (K // 32) + blocks[None, :])
        b_scale = tl.load(b_scales + columns[:, None] * (K // 32) + blocks[None, :])
        sums = tl.dot_scaled(a_tile, a_scale, FORMAT, b_tile, b_scale, FORMAT, sums)
    tl.store(d + rows[:, None] * N + columns[None, :], sums.to(tl.bfloat16))


def random_bytes(low: int, high: int, *shape: int) -> torch.Tensor:
    return torch.randint(low, high, shape, dtype=torch.uint8, device="cuda")


def random_operand(rows: int, k: int, form: str) -> torch.Tensor:
    if form == "e2m1":
        return random_bytes(0, 256, rows, k // 2)
    return torch.randn(rows, k, device="cuda").to(torch.float8_e4m3fn)


def best_microseconds(m: int, n: int, k: int, form: str) -> float:
    a, b = (random_operand(rows, k, form) for rows in (m, n))
    scales = [random_bytes(125, 128, rows, k // 32) for rows in (m, n)]
    d = torch.empty(m, n, dtype=torch.bfloat16, device="cuda")
    times = []
    for tile_m, tile_n, tile_k, warps in TILINGS:
        arguments = (a, b, *scales, d, n, k, form, k // a.shape[1], tile_m, tile_n, tile_k)
        call = functools.partial(mx_gemm[m // tile_m, n // tile_n], *arguments, num_warps=warps)
        times.append(triton.testing.do_bench_cudagraph(call, rep=8, return_mode="median"))
    return 1000 * float(min(times))


def main() -> None:
    print("outcome=ready", flush=True)
    for line in sys.stdin:
        p = pairs_of(line)
        us = best_microseconds(int(p["m"]), int(p["n"]), int(p["k"]), p["a"])
        print(f"outcome=timed us={us:.3f}", flush=True)


if __name__ == "__main__":
    main()
