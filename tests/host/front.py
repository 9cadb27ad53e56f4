"""Runs programs behind a build of the shim in which fake_gpu.c replaces the kernels."""

import dataclasses
import functools
import json
import shlex
import sys
from pathlib import Path

import support

HERE = Path(__file__).parent
SHARED = ("-shared", "-fPIC")
RPATH = "--disable-new-dtags,-rpath,"  # which comes before any LD_LIBRARY_PATH
PARTS = (
    "bind",
    "cublas",
    "decode",
    "entry",
    "loader",
    "log",
    "problem",
    "route",
    "rules",
    "settings",
)
INVALID_VALUE, EXECUTION_FAILED, NOT_SUPPORTED = 7, 13, 15


@functools.cache
def library():
    shim = support.ROOT / "shim"
    sources = sorted(path for part in PARTS for path in shim.glob(f"{part}*.c"))
    flags = ["-fvisibility=hidden", '-DTCSHIM_VERSION="0.0.0"', "-iquote", shim, "-pthread", "-ldl"]
    return support.compile_c(
        "libtcshim-front.so",
        [*sources, shim / "hook.S", HERE / "fake_gpu.c"],
        [*SHARED, *flags, f"-Wl,-z,defs,--version-script={shim}/exports.map"],
    )


@functools.cache
def stand_in(major=11, copy=""):
    """The folder of a stand-in cuBLAS with the SONAMEs and symbol versions of the real one."""
    release = {11: 110301, 12: 120901, 13: 130100}[major]

    def build(name, source, *flags):
        name = f"{name}.so.{major}"
        return support.compile_c(
            f"stand-in-{major}{copy}/{name}",
            [HERE / source],
            [*SHARED, f"-Wl,-soname,{name},--default-symver,{RPATH}$ORIGIN", *flags],
        )

    lt = build("libcublasLt", "stand_in_lt.c", f"-DRELEASE={release}")
    return build("libcublas", "stand_in_blas.c", lt).parent


def pairs_of(text, prefix="tcshim: "):
    lines = [line.removeprefix(prefix) for line in text.splitlines() if line.startswith(prefix)]
    return [dict(word.split("=", 1) for word in shlex.split(line)) for line in lines]


@dataclasses.dataclass
class Outcome:
    stdout: str
    stderr: str

    @property
    def results(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def ran_on(self):
        """For each call, who signed D: "shim", "cublas11" and so on, or "" for nobody."""
        return [result["ran_on"] for result in self.results if "ran_on" in result]

    def lines(self, key):
        """The log's lines that have this key."""
        return [pairs for pairs in pairs_of(self.stderr) if key in pairs]

    @property
    def call(self):
        """The log's one line for a call."""
        (line,) = self.lines("path")
        return line


def environment(preload=None, **variables):
    libraries = " ".join(map(str, [library()] if preload is None else preload))
    return support.environment({"LD_PRELOAD": libraries} | variables)


def run_program(command, preload=None, **variables):
    done = support.run(command, environment(preload, **variables))
    assert done.returncode == 0, done.stderr[-6000:]
    return Outcome(done.stdout, done.stderr)


def client(code, folder=None, major=11):
    return [sys.executable, "-S", HERE / "cublas_client.py", folder or stand_in(), str(major), code]


def run(code, **variables):
    """Runs the code in cublas_client.py, against the stand-in."""
    return run_program(client(code), **variables)
