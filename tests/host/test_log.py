"""The log and the settings."""

import os
import socket
import subprocess

import pytest

import front
from front import pairs_of, run


def test_the_first_line_names_us_the_gpu_and_the_library():
    first = pairs_of(run("gemm()").stderr)[0]
    assert first.pop("pid").isdigit()
    assert first == {
        "version": "0.0.0",
        "format": "1",
        "gpu": "Fake GPU",
        "capability": "9.0",
        "cublas": "11.3.1",
        "file": str((front.stand_in() / "libcublas.so.11").resolve()),
    }


MIXED = "for _ in range(3): gemm(); gemm(a=F16); gemm(m=-1)"


@pytest.mark.parametrize(
    ("level", "paths"), [("route", ["shim", "cublas"]), ("Call", ["shim", "cublas", "cublas"] * 3)]
)
def test_levels(level, paths):
    outcome = run(MIXED, TCSHIM_LOG=level)
    assert [line["path"] for line in outcome.lines("path")] == paths
    assert outcome.lines("path")[0]["arch"] == "sm90"
    last = pairs_of(outcome.stderr)[-1]
    assert [last[key] for key in ("calls", "on_shim", "on_cublas", "failed")] == list("9333")


def test_off_is_silent():
    assert run(MIXED, TCSHIM_LOG="off").stderr == ""


def test_a_process_with_no_gemm_call_leaves_no_trace(tmp_path):
    code = "blas.cublasGemmEx, lt.cublasLtMatmul"
    assert run(code, TCSHIM_LOG_FILE=tmp_path / "log", TCSHIM_MODE="nonsense").stderr == ""
    assert not list(tmp_path.iterdir())


def test_the_default_log_is_bounded():
    outcome = run("for m in range(1, 3001): gemm(m=m)")
    assert outcome.ran_on == ["shim"] * 3000
    assert len(outcome.lines("path")) == 1000
    assert len(outcome.lines("warning")) == 1


def test_a_file_is_appended_to_and_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log").write_text("earlier\n")
    assert run("import os; gemm(); os.chdir('/'); gemm(m=8)", TCSHIM_LOG_FILE="log").stderr == ""
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\n")
    assert text.count("path=shim") == 2


def test_a_child_has_a_log_of_its_own(tmp_path):
    code = "import os; gemm(); gemm()\nif os.fork(): os.wait()\nelse: gemm()"
    run(code, TCSHIM_LOG_FILE=tmp_path / "%h-%p.log")
    calls = []
    for file in tmp_path.iterdir():
        first, line, last = pairs_of(file.read_text())
        assert file.name == f"{socket.gethostname()}-{first['pid']}.log"
        assert line["path"] == "shim"
        calls.append(last["calls"])
    assert sorted(calls) == ["1", "2"]


def test_lines_from_many_threads_stay_whole(tmp_path):
    code = """
import threading
threads = [threading.Thread(target=lambda: [gemm() for _ in range(200)]) for _ in range(8)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""
    run(code, TCSHIM_LOG="call", TCSHIM_LOG_FILE=tmp_path / "log")
    lines = [line for line in (tmp_path / "log").read_text().splitlines() if "path=" in line]
    assert len(lines) == 1600
    assert len(set(lines)) == 1


@pytest.mark.parametrize("shared", ["file", "pipe"])
def test_lines_from_many_ranks_stay_whole(tmp_path, shared):
    code = "for _ in range(300): gemm()"
    file = {"TCSHIM_LOG_FILE": tmp_path / "log"} if shared == "file" else {}
    ranks = ["sh", "-c", 'for rank in 1 2 3 4 5 6; do "$@" >/dev/null & done; wait', "sh"]
    outcome = front.run_program([*ranks, *front.client(code)], TCSHIM_LOG="call", **file)
    log = (tmp_path / "log").read_text() if file else outcome.stderr
    lines = [line for line in log.splitlines() if "pid=" not in line]
    assert len(lines) == 1800
    assert len(set(lines)) == 1


@pytest.mark.parametrize("name", ["missing/log", "pipe"])
def test_a_file_that_cannot_be_opened_gives_one_warning_and_stderr(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    outcome = run("gemm(); gemm(m=8)", TCSHIM_LOG_FILE=tmp_path / name)
    (warning,) = outcome.lines("warning")
    assert name in warning["warning"]
    assert len(outcome.lines("path")) == 2


DEFAULT_SIGNALS = (
    "import signal as s; s.signal(s.SIGPIPE, s.SIG_DFL); s.signal(s.SIGXFSZ, s.SIG_DFL)"
)


def test_a_closed_pipe_does_not_stop_the_program():
    reader, writer = os.pipe()
    os.close(reader)
    command = front.client(f"{DEFAULT_SIGNALS}; gemm(); gemm(m=8)")
    output = subprocess.check_output(command, env=front.environment(), stderr=writer, text=True)
    os.close(writer)
    assert output.count("shim") == 2


def test_a_full_disk_does_not_stop_the_program():
    assert run("gemm(); gemm(m=8)", TCSHIM_LOG_FILE="/dev/full").ran_on == ["shim"] * 2


def test_a_file_size_limit_does_not_stop_the_program(tmp_path):
    code = f"{DEFAULT_SIGNALS}; import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (0, 0)); gemm()"
    assert run(code, TCSHIM_LOG_FILE=tmp_path / "log").ran_on == ["shim"]


@pytest.mark.parametrize(
    ("variable", "value", "hint"),
    [
        ("TCSHIM_MODE", "forced", "auto, fast, force, native"),
        ("TCSHIM_LOG", "1", "off, route, call"),
        ("TCSHIM_AB", "yes", "0, 1"),
        ("TCSHIM_SCRATCH_MB", "1G", "0 to"),
        ("TCSHIM_SCRATCH_MB", "-1", "0 to"),
        ("TCSHIM_RULES", "-no-such-rule", "split-k-tail"),
        ("TCSHIM_RULES", "int8-gelu", "- or +"),
        ("TCSHIM_MOOD", "force", "TCSHIM_SCRATCH_MB"),
        ("TCSHIM_ARCH", "sm86", "TCSHIM_MODE"),
    ],
)
def test_a_bad_setting_warns_once_and_changes_nothing(variable, value, hint):
    outcome = run("gemm(); matmul(a=F16)", **{variable: value})
    (warning,) = outcome.lines("warning")
    assert value in warning["warning"]
    assert hint in warning["warning"]
    assert outcome.ran_on == ["shim", "cublas11"]


def test_a_users_text_cannot_forge_a_line():
    outcome = run("gemm(a=F16)", TCSHIM_MODE='x" %s\\\ntcshim: path=shim')
    assert not outcome.lines("path")
    assert r'"ignoring TCSHIM_MODE=x\" %s\\\x0atcshim: path=shim: ' in outcome.stderr


def test_settings_are_read_once():
    outcome = run("import os; gemm(a=F16); os.environ['TCSHIM_MODE'] = 'force'; gemm(a=F16)")
    assert outcome.ran_on == ["cublas11"] * 2


def test_the_dlsym_hook_can_be_turned_off():
    outcome = run("matmul()", TCSHIM_DLSYM=0)
    assert outcome.results == [{"status": front.NOT_SUPPORTED, "ran_on": ""}]
    assert outcome.stderr == ""
