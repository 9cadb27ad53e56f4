"""Trains a small model with JAX, and prints a hash of its weights."""

import hashlib
import os

# Products go to cuBLAS, and no timing decides how.
os.environ["XLA_FLAGS"] = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy as np

x, y, *weights = (np.random.default_rng(0).standard_normal((5, 256, 256)) / 16).astype(np.float16)


def loss(weights):
    hidden = x
    for weight in weights:
        hidden = jax.numpy.tanh(hidden @ weight)
    return ((hidden - y) ** 2).sum()


@jax.jit
def step(weights):
    return jax.tree.map(lambda weight, slope: weight - slope / 8, weights, jax.grad(loss)(weights))


assert jax.default_backend() == "gpu"
for _ in range(3):
    weights = step(weights)
assert np.isfinite(np.array(weights)).all()
print(hashlib.sha256(np.array(weights).tobytes()).hexdigest())
