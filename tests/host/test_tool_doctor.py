"""tcshim doctor, against the faults that ab_stand_in_lt.c describes."""

import re
import shutil
import sys

import pytest

import support
from ab_machine import folder, tcshim

NO_GPU = {"STAND_IN_NO_GPU": 1}


def findings(done):
    rows = done.stdout.split("The shim\n")[1].splitlines()
    cells = [re.split("  +", row) for row in rows]
    return {row[0]: tuple(row[1:]) for row in cells if len(row) == 3}


def build(tmp_path, body="", *flags):
    source = tmp_path / "app.c"
    source.write_text(f"#include <stdio.h>\nint main(void) {{ {body}; return 0; }}\n")
    return shutil.copy(
        support.compile_c(f"doctor-{tmp_path.name}", [source], flags), tmp_path / "app"
    )


@pytest.fixture
def other_cublas(tmp_path):
    """A second copy, which only a program that knows of it would load."""
    for name in ("libcublas.so.13", "libcublasLt.so.13"):
        shutil.copy(folder() / name, tmp_path)
    return tmp_path


def test_it_names_the_setup_and_says_what_the_shim_does_about_each_fault():
    done = tcshim("doctor")
    assert done.returncode == 0, done.stdout
    assert "Host GPU 0, sm_90\n" in done.stdout
    assert "for CUDA 13.2\n" in done.stdout
    assert f"13.1.0, {folder().resolve()}/libcublasLt.so.13\n" in done.stdout
    found = findings(done)
    assert found["FP16 TN"] == ("is right", "forwards it")
    assert found["FP16 with a long k, Lt"] == ("is WRONG", "runs it (rule split-k-tail)")
    assert found["INT8 with odd sizes"] == ("refuses it", "runs it")
    assert found["NVFP4"] == ("refuses it", "runs it")
    assert found["FP8 with unlike scale modes"] == ("CRASHES", "runs it (rule unlike-scales)")
    slow = ("is 10.0x slower", "forwards it; TCSHIM_MODE=fast runs it")
    assert found["INT8 NN, 4096 cubed"] == slow
    assert "not probed" not in done.stdout


def test_a_defect_that_is_not_repaired_fails():
    done = tcshim("doctor", TCSHIM_RULES="-split-k-tail")
    assert done.returncode == 1
    assert findings(done)["FP16 with a long k, GemmEx"] == ("is WRONG", "DOES NOT REPAIR IT")


def test_with_no_gpu_it_still_names_cublas():
    done = tcshim("doctor", **NO_GPU)
    assert done.returncode == 3
    assert "libcublas.so.13\n" in done.stdout
    assert "CUDA_ERROR_NO_DEVICE" in done.stdout


@pytest.mark.parametrize("major", [11, 12, 13])
def test_it_reads_the_version_of_a_real_cublas(major):
    file = support.cublas_dir(major) / f"libcublas.so.{major}"
    done = tcshim("doctor", "--cublas", file, LD_LIBRARY_PATH=f"{file.parent}:{folder()}", **NO_GPU)
    assert re.search(
        rf"^cuBLAS +{major}\.\d+\.\d+, {re.escape(str(file.resolve()))}$", done.stdout, re.M
    )
    assert "PROBLEM" not in done.stdout


def test_libraries_from_different_releases():
    done = tcshim("doctor", STAND_IN_RELEASE=130200, **NO_GPU)
    assert done.returncode == 1
    assert "from different releases" in done.stdout


def test_a_linked_program_is_not_run(other_cublas):
    link = f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{other_cublas},-rpath-link,{folder()}"
    app = build(
        other_cublas, f'fopen("{other_cublas}/ran", "w")', link, other_cublas / "libcublas.so.13"
    )
    done = tcshim("doctor", app, **NO_GPU)
    assert f"13.1.0, {other_cublas}/libcublas.so.13\n" in done.stdout
    assert not (other_cublas / "ran").exists()


@pytest.mark.parametrize(("seconds", "then"), [(60, ""), (3, "; import time; time.sleep(600)")])
def test_a_program_that_uses_dlopen_is_run_until_the_time_limit(other_cublas, seconds, then):
    code = f"import ctypes; ctypes.CDLL('{other_cublas}/libcublasLt.so.13'){then}"
    done = tcshim("doctor", "--timeout", seconds, sys.executable, "-S", "-c", code, **NO_GPU)
    assert f"13.1.0, {other_cublas}/libcublasLt.so.13\n" in done.stdout
    assert "PROBLEM" not in done.stdout


@pytest.mark.parametrize(
    ("body", "flags", "mode", "why"),
    [
        ("", [], 0o755, "it loaded no shared cuBLAS"),
        ('puts("CUBLASLT_LOG_LEVEL")', [], 0o755, "cuBLAS is linked into it statically"),
        ("", ["-static"], 0o755, "it is statically linked"),
        ("", [], 0o4755, "it is setuid or setgid"),
    ],
)
def test_programs_that_cannot_be_intercepted(tmp_path, body, flags, mode, why):
    app = build(tmp_path, body, *flags)
    app.chmod(mode)
    done = tcshim("doctor", "app", PATH=f"/nowhere:{tmp_path}", **NO_GPU)
    assert done.returncode == 1
    assert f"cannot intercept this program: {why}" in done.stdout


def test_a_missing_program():
    done = tcshim("doctor", "no-such-program")
    assert (done.returncode, done.stderr) == (2, "tcshim: there is no program no-such-program\n")
