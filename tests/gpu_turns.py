"""Most tests share the GPU. Those that time it, or fill or measure its memory, have it alone."""

import contextlib
import fcntl

import support


@contextlib.contextmanager
def take_turn(alone=False):
    support.BUILD.mkdir(exist_ok=True)
    with open(support.BUILD / "gpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
