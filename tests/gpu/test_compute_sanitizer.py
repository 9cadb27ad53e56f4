"""Every kernel under compute-sanitizer, with operands that end where their allocations do."""

import functools
import re
import shutil

import pytest

import launch
import support
from harness.runner import FAMILIES

SANITIZER = shutil.which("compute-sanitizer") or shutil.which(
    support.CUDA_HOME / "bin/compute-sanitizer"
)
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not SANITIZER, reason="no compute-sanitizer")]

CATALOG = set(re.findall(r"^ +X\((\w+),", (support.ROOT / "kernels/catalog.h").read_text(), re.M))
FORCE = {"TCSHIM_MODE": "force", "TCSHIM_LOG": "call"}
TOOLS = {"memcheck": ["--padding=256", "--report-api-errors=no"], "racecheck": [], "synccheck": []}


@functools.cache
def run_all(family):
    return launch.run(launch.build("edges"), **FORCE, **launch.on_family(family))


def first_problems(family):
    """The number of the first problem that reaches each kernel. Only the planner knows."""
    first = {}
    for number, names in enumerate(launch.kernels(run_all(family).stderr)):
        first = dict.fromkeys(names, number) | first
    return first


def test_the_problems_reach_every_kernel():
    reached = set().union(*map(first_problems, ["own", "sm89", "sm120"]))
    assert reached == CATALOG


@pytest.mark.parametrize("family", ["own", *FAMILIES])
@pytest.mark.parametrize("tool", TOOLS)
def test_every_kernel_is_clean(tool, family):
    # memcheck is quick enough to take every type and layout too, in the five most ragged shapes.
    (kinds,) = support.figures("kinds", run_all(family))
    numbers = {*first_problems(family).values(), *range(5 * kinds if tool == "memcheck" else 0)}
    options = f"--tool={tool}", "--error-exitcode=1", "--print-limit=5", *TOOLS[tool]
    command = SANITIZER, *options, launch.build("edges"), *sorted(numbers)
    done = launch.run(*command, **FORCE, **launch.on_family(family))
    assert launch.calls(done)["on_shim"] == len(numbers)
    assert re.search(r"SUMMARY: 0 (errors|hazards)", done.stdout), done.stdout
