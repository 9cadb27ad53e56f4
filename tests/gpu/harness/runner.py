import multiprocessing
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import support

from . import oracle
from .gemm import Gemm

PATIENCE_SECONDS = 40
MAIN_LOOPS = ("wgmma", "mma", "skinny")

FORCE = {"LD_PRELOAD": str(support.LIBRARY), "TCSHIM_LOG": "call", "TCSHIM_MODE": "force"}
TESTING = FORCE | {"LD_PRELOAD": str(support.TEST_LIBRARY)}
FAMILIES = ["sm70", "sm75", "sm86", "sm89", "sm120", "portable"]
CONFIGURATIONS = {
    "force": FORCE,
    **{family: TESTING | {"TCSHIM_ARCH": family} for family in FAMILIES},
    "faulty_sm120": TESTING | {"TCSHIM_ARCH": "sm120", "TCSHIM_FAULT": "sm120"},
    "faulty_sm86": TESTING | {"TCSHIM_ARCH": "sm86", "TCSHIM_FAULT": "sm86"},
    "auto": FORCE | {"TCSHIM_MODE": "auto"},
    "panels": FORCE | {"TCSHIM_SCRATCH_MB": "1"},
    "no_scratch": FORCE | {"TCSHIM_SCRATCH_MB": "0"},
    "cublas": {},
}


class Outcome(NamedTuple):
    gemm: Gemm
    status: int
    image: np.ndarray
    log: str

    def logged(self, key):
        """The value in the call's last log line that has this key."""
        return ["", *re.findall(rf"\b{key}=(\S+)", self.log)][-1].strip('"')

    def launched(self, *prefixes):
        return any(name.startswith(prefixes) for name in self.logged("kernel").split("+"))

    def require(self, condition, *complaints):
        if not condition:
            pytest.fail("\n".join([self.gemm.case.name, self.log, *complaints]), pytrace=False)

    def require_right(self, rounding=oracle.FP32_ROUNDING):
        self.require(self.status == 0, f"the call returned status {self.status}")
        faults = oracle.faults(self.gemm, self.image, rounding)
        self.require(not faults, *faults)


class Worker:
    """One configuration's process. It starts on first use, and again after it has died."""

    def __init__(self, configuration, folder):
        self.configuration = configuration
        self.output = folder / f"{configuration}.log"
        self.process = None

    def _start(self):
        cublas = max(support.CUDA_HOME.glob("lib*/libcublas.so.??"))
        self.connection, theirs = multiprocessing.Pipe()
        python = [sys.executable, "-I", "-S", "-X", "faulthandler"]
        variables = CONFIGURATIONS[self.configuration]
        with theirs, open(self.output, "w") as output:
            self.process = subprocess.Popen(
                [*python, Path(__file__).with_name("worker.py"), str(theirs.fileno()), cublas],
                env=support.environment(variables, without=("TCSHIM_", "LD_PRELOAD")),
                pass_fds=[theirs.fileno()],
                stdout=output,
                stderr=output,
            )
        self.log_read = 0
        self.base = self._receive("start")

    def stop(self):
        if self.process:
            self.connection.close()
            self.process.kill()
            self.process.wait()
            self.process = None

    def _new_log(self):
        with open(self.output, "rb") as output:
            output.seek(self.log_read)
            text = output.read()
        self.log_read += len(text)
        return text.decode(errors="replace").strip()

    def _receive(self, task):
        try:
            if self.connection.poll(PATIENCE_SECONDS):
                return self.connection.recv()
            fate = "hung"
        except (EOFError, OSError):
            fate = f"ended with status {self.process.wait()}"
        self.stop()
        pytest.fail(f"{task}\n{self._new_log()}\nthe worker {fate}", pytrace=False)

    def run(self, case, alter=None):
        """`alter` may change the Gemm, and so the call, before it is made."""
        if not self.process:
            self._start()
        gemm = Gemm(case, self.base)
        if alter:
            alter(gemm)
        self.connection.send((gemm.call, gemm.memory.image.tobytes()))
        status, image = self._receive(case.name)
        return Outcome(gemm, status, np.frombuffer(image, np.uint8), self._new_log())

    def check(self, case, tensor_cores=True):
        """The call must be ours and right, and unless excused, run on a tensor-core kernel."""
        outcome = self.run(case)
        outcome.require_right()
        outcome.require(outcome.logged("path") == "shim", "the call did not take our path")
        lacks_type = self.configuration in ("sm70", "sm75") and "tensor-core types" in outcome.log
        if tensor_cores and not lacks_type:
            outcome.require(outcome.launched(*MAIN_LOOPS), "no tensor-core kernel ran")
        if self.configuration in FAMILIES:
            outcome.require(outcome.logged("arch") == self.configuration, "another family ran")
            outcome.require("self-test" not in outcome.log, "a self-test failed")
        return outcome


def over(*groups):
    """Runs a test once for each case of these lists."""
    every_case = [case for group in groups for case in group]
    return pytest.mark.parametrize("case", every_case, ids=lambda case: case.name)
