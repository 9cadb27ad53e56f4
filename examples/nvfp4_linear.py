"""A linear layer in NVFP4 with plain PyTorch (2.8 or later). cuBLAS refuses it before Blackwell.

Run it as: tcshim run -- python examples/nvfp4_linear.py
"""

import sys

import torch

BLOCK = 16  # elements that share one E4M3 scale
E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


def tile(scales: torch.Tensor) -> torch.Tensor:
    """Puts scales in cuBLAS's order: tiles of 128 rows by 4 blocks, which must divide the shape."""
    rows, blocks = scales.shape
    return scales.view(rows // 128, 4, 32, blocks // 4, 4).transpose(1, 3).reshape(-1)


def quantise(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Returns FP4 codes, two to a byte; their scales; and the values that these stand for."""
    magnitudes = matrix.new_tensor(E2M1_MAGNITUDES)
    blocks = matrix.unflatten(1, (-1, BLOCK))
    scales = (blocks.abs().amax(2) / magnitudes[-1]).to(torch.float8_e4m3fn)
    steps = scales.float().unsqueeze(2)

    nearest = torch.bucketize(blocks.abs() / steps, (magnitudes[:-1] + magnitudes[1:]) / 2)
    values = (magnitudes[nearest] * steps).copysign(blocks).flatten(1)
    codes = (nearest + 8 * (blocks < 0)).to(torch.uint8).flatten(1)
    pairs = codes[:, 0::2] + 16 * codes[:, 1::2]
    return pairs.view(torch.float4_e2m1fn_x2), tile(scales), values


def main() -> int:
    torch.manual_seed(0)
    x, x_scales, x_values = quantise(torch.randn(256, 1024, device="cuda"))
    w, w_scales, w_values = quantise(torch.randn(512, 1024, device="cuda"))

    y = torch._scaled_mm(x, w.t(), x_scales, w_scales, out_dtype=torch.bfloat16)

    exact = x_values.double() @ w_values.double().t()
    wrong = int((~torch.isclose(y.double(), exact, rtol=2**-8, atol=0.01)).sum())
    print(f"WRONG: {wrong} of" if wrong else "right: all", y.numel(), "elements")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
