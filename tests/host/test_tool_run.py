"""tcshim itself, and tcshim run."""

import shlex
import shutil
import signal
import subprocess

import pytest

from ab_machine import environment, folder, program, tcshim


@pytest.mark.parametrize("command", [[], ["run"], ["replay"], ["doctor"]])
def test_help_and_unknown_options(command):
    done = tcshim(*command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(" ".join(["usage: tcshim", *command]))
    done = tcshim(*command, "--bogus")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--bogus" in done.stderr


def test_version():
    assert tcshim("--version").stdout == "tcshim 0.0.0\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "usage:"),
        (["run"], 2, "usage:"),
        (["run", "--mode", "fas", "true"], 2, "not one of auto, fast, force, native"),
        (["run", "--log", "", "true"], 2, "not one of off, route, call"),
        (["run", "no-such-program"], 127, "cannot run no-such-program"),
        (["run", "--ab", "no-such-program"], 127, "cannot run no-such-program"),
        (["run", "/dev/null"], 126, "Permission denied"),
    ],
)
def test_mistakes(arguments, code, message):
    done = tcshim(*arguments)
    assert done.returncode == code
    assert message in done.stderr


def test_the_program_gets_its_arguments_settings_and_other_preloads():
    script = 'echo "$LD_PRELOAD $TCSHIM_MODE $TCSHIM_LOG $0 $1"; exit 7'
    options = ["--mode", "Force", "--log=call"]
    done = tcshim("run", *options, "sh", "-c", script, "--ab", "a  b", LD_PRELOAD="libm.so.6")
    assert done.stdout == f"libm.so.6:{folder().resolve()}/libtcshim.so Force call --ab a  b\n"
    assert done.returncode == 7


def test_the_library_is_found_in_an_installation(tmp_path):
    (tmp_path / "bin").mkdir()
    command = shutil.copy(folder() / "tcshim", tmp_path / "bin")
    done = tcshim("run", "true", command=command)
    assert done.returncode == 3
    assert "libtcshim.so is in neither" in done.stderr

    (tmp_path / "lib").mkdir()
    library = shutil.copy(folder() / "libtcshim.so", tmp_path / "lib")
    (tmp_path / "link").symlink_to(command)
    assert (
        tcshim("run", "printenv", "LD_PRELOAD", command=tmp_path / "link").stdout == f"{library}\n"
    )


@pytest.mark.parametrize(
    ("mode", "code", "variables", "expected"),
    [
        ("auto", "gemm(8)", {}, 0),
        ("auto", "gemm(11528)", {}, 0),
        ("native", "gemm(11528)", {}, 1),
        ("auto", "gemm(101)", {}, 1),
        ("auto", "gemm(101)", {"TCSHIM_LOG": "off"}, 1),
        ("force", "gemm(101)", {}, 0),
        ("auto", "gemm(8)", {"STAND_IN_SHIM": "wrong"}, 0),
        ("force", "gemm(8)", {"STAND_IN_SHIM": "wrong"}, 1),
        ("auto", "gemm(7, kind=3, transa=1)", {"STAND_IN_SHIM": "wrong"}, 1),
        ("auto", "gemm(101); os._exit(5)", {}, 5),
        ("auto", "os.kill(os.getpid(), 9)", {}, 137),
    ],
)
def test_the_gate_fails_only_on_a_wrong_result_that_was_received(mode, code, variables, expected):
    done = tcshim("run", "--ab", "--mode", mode, "--", *program(code), **variables)
    assert done.returncode == expected, done.stderr


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("{}; true", "gemm(101)"),
        ("{}; true", "gemm(101); os._exit(0)"),
        ("{}; true", "gemm(101); os.kill(os.getpid(), 9)"),
        ("{}; true", "os.chdir('/'); os.closerange(0, 1000); gemm(101)"),
        ("{}; true", "for k in range(200, 1300): gemm(k, m=1)\ngemm(101)"),
        ("(sleep 0.2; {}) &", "os.setsid(); gemm(101)"),
    ],
)
def test_the_gate_sees_every_process_however_it_ends(script, code, tmp_path):
    script = script.format(shlex.join(program(code)))
    done = tcshim("run", "--ab", "--log=off", "sh", "-c", script, TMPDIR=tmp_path)
    assert done.returncode == 1
    assert "tcshim: A/B: cuBLAS wrong: call=cublasGemmEx m=4 n=4 k=101 " in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_gate_that_saw_nothing_says_so():
    done = tcshim("run", "--ab", "true")
    assert done.returncode == 0
    assert "nothing was checked" in done.stderr


def test_a_gate_that_lost_its_verdicts_does_not_pass():
    code = "os.remove(os.environ['TCSHIM_AB_RESULTS']); gemm(101)"
    done = tcshim("run", "--ab", *program(code))
    assert done.returncode == 3
    assert "verdicts may be missing" in done.stderr


def test_a_signal_reaches_the_program():
    code = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [15])
print(flush=True); signal.sigwait([15]); os._exit(9)"""
    command = [folder() / "tcshim", "run", "--ab", *program(code)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 9
