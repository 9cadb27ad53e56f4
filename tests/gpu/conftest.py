import os

# Each pytest process multiplies small matrices: a thread pool apiece only slows them all.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from gpu_turns import take_turn
from harness.runner import CONFIGURATIONS, FAMILIES, Worker


@pytest.fixture(autouse=True)
def turn(request):
    with take_turn(alone=bool(request.node.get_closest_marker("alone"))):
        yield


@pytest.fixture(scope="session")
def workers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    workers = {name: Worker(name, folder) for name in CONFIGURATIONS}
    yield workers
    with take_turn():
        for worker in workers.values():
            worker.stop()


@pytest.fixture(params=["force", *FAMILIES])
def ours(request, workers):
    """Our kernels for this GPU, and then those of each other family."""
    return workers[request.param]
