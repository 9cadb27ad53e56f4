"""Which toolkit and which targets make chooses. Nothing is compiled here."""

import re

import pytest

from installed import run
from support import ROOT, fetched


@pytest.fixture
def make(tmp_path):
    return lambda *words, **more: run("make", f"BUILD={tmp_path}", *words, cwd=ROOT, **more)


def compiled(done):
    return set(re.findall(r"-o \S+\.(\w+)\.(?:cubin|ptx) ", done.stdout))


@pytest.mark.parametrize(
    ("release", "targets"),
    [
        ("12.0", "70 75 80 ptx"),
        ("12.4", "70 75 80 89 90a ptx"),
        ("12.9", "70 75 80 89 90a 100 120 120f ptx"),
        ("13.0", "75 80 89 90a 100 110 120 120f ptx"),
    ],
)
def test_a_toolkit_builds_the_targets_that_it_knows(make, release, targets):
    done = make("--dry-run", f"CUDA_HOME={fetched(f'cuda-{release}')}")
    assert compiled(done) == set(targets.split())


def test_a_build_keeps_its_toolkit_until_another_is_named(make, tmp_path):
    old, new = (f"CUDA_HOME={fetched(name)}" for name in ("cuda-12.0", "cuda-12.9"))
    records = [tmp_path / "records" / name for name in ("CUDA_HOME", "NVCC_RELEASE")]
    cubin = tmp_path / "kernels/reductions.80.cubin"
    make(old, *records)
    cubin.parent.mkdir()
    cubin.touch()
    assert compiled(make("--dry-run", cubin)) == set()
    assert compiled(make("--dry-run", cubin, new)) == {"80"}


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [("ARCHS=86", "ARCHS takes only these: 70 75 80"), ("CUDA_HOME=/", "is not an nvcc of CUDA")],
)
def test_a_bad_setting_stops_the_build(make, setting, complaint):
    done = make("--dry-run", setting, check=False)
    assert done.returncode != 0
    assert complaint in done.stderr
