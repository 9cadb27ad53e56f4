"""Each example checks its own answer, and says so in its last line."""

import sys

import pytest

import launch
from support import BUILD, ROOT

pytestmark = pytest.mark.gpu


def assert_right_under_the_shim(*command):
    result = launch.run(*command)
    assert result.stdout.splitlines()[-1].startswith("right: all ")
    assert "tcshim:" in result.stderr


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.c")))
def test_c_example(name):
    assert_right_under_the_shim(BUILD / "examples" / name)


@launch.needs("torch")
def test_pytorch_example():
    assert_right_under_the_shim(sys.executable, ROOT / "examples/nvfp4_linear.py")
