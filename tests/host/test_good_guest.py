"""The library as built, in processes that have nothing to do with it."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

import front
import sanitized
from support import LIBRARY, compile_c

PYTHON = shlex.quote(sys.executable)
C_PROGRAM = "echo 'int main(void) { return 7; }' >a.c"
SCRIPTS = {
    "sh": "trap 'echo caught' USR1; kill -USR1 $$; ls /proc/self/fd; exit 3",
    "bash": "bash -c 'yes | head -1; echo ${PIPESTATUS[0]}; umask; trap -p; enable -f ./none x'",
    "python": f"{PYTHON} -c 'import ctypes, os, ssl; "
    'print(len(os.listdir("/proc/self/task"))); ctypes.CDLL(None).missing\'',
    "git": "git init -q . && echo text >file && git add file && git write-tree && rm -r .git",
    "make": r"printf 'all: a b\na b:\n\t@echo $@ >$@\n' >Makefile; make -j2",
    "cc": f"{C_PROGRAM}; cc -O2 -flto -frandom-seed=1 -Wl,--build-id=none a.c && ./a.out",
}


@pytest.mark.parametrize("tool", SCRIPTS)
def test_an_ordinary_program_does_just_the_same(tool, tmp_path):
    if tool != "python" and not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")

    def observe(preload):
        folder = tmp_path / "work"
        folder.mkdir()
        variables = {"TCSHIM_LOG": "call", "TCSHIM_LOG_FILE": "log", "TCSHIM_MODE": "nonsense"}
        done = subprocess.run(
            ["sh", "-c", SCRIPTS[tool]],
            env=front.environment(preload, **variables),
            cwd=folder,
            capture_output=True,
            check=False,
        )
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        shutil.rmtree(folder)
        return done.returncode, done.stdout, done.stderr, files

    plain = observe([])
    assert plain[1] or plain[3], "the script did nothing"
    assert observe([LIBRARY]) == plain


def test_it_brings_no_other_library_into_a_process():
    def mapped(preload):
        maps = front.run_program(["cat", "/proc/self/maps"], preload).stdout
        return {os.path.basename(word).partition(".")[0] for word in maps.split() if ".so" in word}

    added = {name.partition("-")[0] for name in mapped([LIBRARY]) - mapped([])}
    assert added - {"libdl", "libpthread"} == {"libtcshim"}


def overflowing_program(tmp_path, sanitizer):
    source = tmp_path / "overflow.c"
    source.write_text("""
        #include <stdlib.h>
        int main(int count, char **words) {
            volatile char *bytes = calloc(2, 1);
            const int byte = bytes[count];
            free((void *)bytes);
            return byte + !words;
        }""")
    return compile_c(f"overflow-{sanitizer}", [source], [f"-fsanitize={sanitizer}"])


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak", "undefined"])
def test_a_program_built_with_a_sanitizer_starts(tmp_path, sanitizer):
    assert front.run_program([overflowing_program(tmp_path, sanitizer)], [LIBRARY]).stderr == ""


def test_asan_still_finds_errors_and_takes_its_options(tmp_path):
    program = overflowing_program(tmp_path, "address")
    environment = front.environment([LIBRARY], ASAN_OPTIONS="exitcode=42")
    done = subprocess.run([program, "more"], env=environment, capture_output=True, check=False)
    assert done.returncode == 42
    assert b"heap-buffer-overflow" in done.stderr


def test_a_setuid_program_ignores_the_variables(tmp_path):
    secure = compile_c("secure_mode.so", [front.HERE / "secure_mode.c"], front.SHARED)
    variables = {
        "TCSHIM_MODE": "native",
        "TCSHIM_LOG_FILE": tmp_path / "log",
        "TCSHIM_AB": 1,
        "TCSHIM_AB_DUMP": tmp_path / "dump",
        "TCSHIM_UNKNOWN": 1,
    }
    program = [sanitized.client(sanitized.NONE), "three_calls"]
    outcome = front.run_program(program, [secure, sanitized.library(sanitized.NONE)], **variables)
    assert outcome.call["path"] == "shim"
    assert "A/B" not in outcome.stderr
    assert not outcome.lines("warning")
    assert not list(tmp_path.iterdir())
