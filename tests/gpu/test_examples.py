"""Each example checks its own answer, and says so in its last line."""

import importlib.util
import os
import subprocess
import sys

import pytest

from support import BUILD, LIBRARY, ROOT

pytestmark = pytest.mark.gpu


def assert_right_under_the_shim(*command):
    environment = {**os.environ, "LD_PRELOAD": str(LIBRARY)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines()[-1].startswith("right: all ")
    assert "tcshim:" in result.stderr


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.c")))
def test_c_example(name):
    assert_right_under_the_shim(BUILD / "examples" / name)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_pytorch_example():
    assert_right_under_the_shim(sys.executable, ROOT / "examples/nvfp4_linear.py")
