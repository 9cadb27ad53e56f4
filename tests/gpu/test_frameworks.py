"""Where no rule applies, a framework's calls are seen and its results keep every bit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import launch
import support

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "program",
    [
        pytest.param("torch_steps compile", marks=launch.needs("torch", "triton")),
        pytest.param("torch_steps eager", marks=launch.needs("torch")),
        pytest.param("torch_steps graph", marks=launch.needs("torch")),
        pytest.param("jax_steps", marks=launch.needs("jax")),
        pytest.param("cupy_products", marks=launch.needs("cupy")),
    ],
)
def test_same_bits_with_and_without_the_shim(program):
    name, *arguments = program.split()

    def run(library):
        command = *launch.script(name), *arguments
        return launch.run(*command, library=library, TORCHINDUCTOR_COMPILE_THREADS="1")

    with ThreadPoolExecutor() as pool:
        plain, preloaded = pool.map(run, [None, support.LIBRARY])
    assert preloaded.stdout == plain.stdout != ""
    calls = launch.calls(preloaded)
    assert calls["on_cublas"] == calls["calls"] > 0, preloaded.stderr


@launch.needs("jax")
def test_calls_that_jax_records_into_a_graph_are_seen():
    """Only A/B's report tells a captured call from another."""
    done = launch.run(*launch.script("jax_steps"), TCSHIM_AB="1")
    assert "the stream is in a graph capture" in done.stderr, done.stderr
