"""The host time of PyTorch's narrow products, and the time of a GPT-2 124M training step.

Run it plainly, and then as: tcshim run --mode fast -- python bench/pytorch.py
"""

import functools
import statistics
import time
from collections.abc import Callable

import torch
import transformers

M, N, K = 128, 256, 512


def seconds_each(call: Callable[[], object], calls: int, wait: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    if wait:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def report_host_time(name: str, call: Callable[[], object]) -> None:
    try:
        first = seconds_each(call, 1, wait=False)
    except RuntimeError as error:
        print(f"{name:36} {str(error).splitlines()[0][:60]}", flush=True)
        return
    each = statistics.median(seconds_each(call, 50, wait=False) for _ in range(21))
    print(f"{name:36} first {1e3 * first:7.2f} ms, then {1e6 * each:6.2f} us", flush=True)


def ones(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.ones(shape, device="cuda").to(dtype)


def int_mm(a: torch.Tensor) -> Callable[[], object]:
    return functools.partial(torch._int_mm, a, ones(torch.int8, N, K).t())


def scaled_mm(a_scale: torch.Tensor, b_scale: torch.Tensor) -> Callable[[], object]:
    a, b = (ones(torch.float8_e4m3fn, rows, K) for rows in (M, N))
    return functools.partial(torch._scaled_mm, a, b.t(), a_scale, b_scale, out_dtype=torch.bfloat16)


def report_products() -> None:
    """Each pair is a call that cuBLAS accepts, which also starts it, and one that it refuses."""
    report_host_time("_int_mm, aligned", int_mm(ones(torch.int8, M, K)))
    report_host_time("_int_mm, 17 rows in column order", int_mm(ones(torch.int8, K, 17).t()))
    report_host_time("_scaled_mm, FP8", scaled_mm(ones(torch.float32), ones(torch.float32)))
    scales = (ones(torch.uint8, rows * K // 32) * 127 for rows in (M, N))
    report_host_time(
        "_scaled_mm, MXFP8", scaled_mm(*(s.view(torch.float8_e8m0fnu) for s in scales))
    )


def report_gpt2() -> None:
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=50257, use_cache=False)
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(config).to(torch.bfloat16).train()
        tokens = torch.randint(config.vocab_size, (16, 1024))
    losses = []

    def step() -> None:
        model.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        losses.append(loss.detach())

    times = [seconds_each(step, 1, wait=True) for _ in range(9)][2:]
    gradient = torch.stack([p.grad.float().norm() for p in model.parameters()]).norm()
    print(
        f"GPT-2 124M in BF16, forward and backward on 16x1024 tokens: "
        f"{1e3 * statistics.median(times):.1f} ms; loss {losses[-1]:.4f}, gradient {gradient:.4f}"
    )


if __name__ == "__main__":
    report_products()
    report_gpt2()
