"""Multiplies with CuPy, singly and in a batch, and prints a hash of the products."""

import hashlib

import cupy
import numpy as np

digest = hashlib.sha256()
for dtype in np.float16, np.float32:
    a, b = cupy.asarray(np.random.default_rng(0).standard_normal((2, 3, 256, 256)).astype(dtype))
    digest.update(cupy.dot(a[0], b[0]).get().tobytes())
    digest.update(cupy.matmul(a, b).get().tobytes())
print(digest.hexdigest())
