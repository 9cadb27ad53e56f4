"""Runs bench/timer in child processes, so that each side has a cuBLAS of its own to crash."""

import argparse
import csv
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gemms import Gemm

Row = dict[str, str]


@dataclass(frozen=True)
class Timing:
    outcome: str  # "timed", or why there is no time
    us: float = 0
    fast_rule: str = ""  # the rule by which TCSHIM_MODE=fast takes the call
    kernel: str = ""

    def __bool__(self) -> bool:
        return self.outcome == "timed"

    def __str__(self) -> str:
        return f"{self.us:.3f}" if self else self.outcome


def speed_up(ours: Timing, other: Timing) -> str:
    return f"{other.us / ours.us:.3f}" if ours and other else ""


def pairs_of(line: str) -> Row:
    return dict(word.split("=", 1) for word in shlex.split(line) if "=" in word)


class Timer:
    """A process that greets, and then answers each problem with a line that starts `outcome=`."""

    def __init__(self, command: Sequence[object], **variables: str) -> None:
        self.command = [str(word) for word in command]
        self.environment = os.environ | variables
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.greeting: Row = {}

    def read(self) -> tuple[Row, set[str]]:
        """The next answer, empty if the process has died, and the shim's log lines before it."""
        assert self.process.stdout
        log: set[str] = set()
        for line in self.process.stdout:
            if line.startswith("outcome="):
                return pairs_of(line), log
            if line.startswith("tcshim: path="):
                log.add(line)
            elif not line.startswith(("tcshim: version=", "tcshim: calls=")):
                sys.stderr.write(line)
        return {}, log

    def ready(self) -> Row:
        """Waits for the greeting, which is empty if the process did not start."""
        self.greeting = self.greeting or self.read()[0]
        return self.greeting

    def time(self, gemm: Gemm) -> Timing:
        if not self.ready():
            return Timing("absent")
        print(gemm.line(), file=self.process.stdin, flush=True)
        answer, log = self.read()
        if not answer:
            self.process.communicate()
            self.start()
            return Timing("crashed")
        calls = [pairs_of(line) for line in log]
        is_declined = any(call["path"] != "shim" for call in calls)
        return Timing(
            "declined" if is_declined else answer["outcome"],
            float(answer.get("us", 0)),
            answer.get("fast_rule", ""),
            " ".join(sorted({call["kernel"] for call in calls if "kernel" in call})),
        )


def cublas_and_ours(build: Path, graph_us: int) -> tuple[Timer, Timer]:
    """The log shows that a time is that of our kernels, and names them."""
    command = [build / "bench/timer", graph_us]
    in_force_mode = [build / "tcshim", "run", "--mode", "force", "--log", "call", "--"]
    cublas = Timer(command, TCSHIM_MODE="native", TCSHIM_LOG="off")
    return cublas, Timer(in_force_mode + command, TCSHIM_LOG_FILE="")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("csv", type=Path, help="where the results go")
    parser.add_argument("--build", type=Path, default="build", help="the build folder")
    return parser


def describe_machine(cublas: Timer, ours: Timer) -> Row:
    greeting = cublas.ready()
    if not greeting or not ours.ready():
        sys.exit("The timer did not start, so nothing was measured.")
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    driver = subprocess.check_output(query, text=True).split()[0]
    print(f"{greeting['gpu']}, driver {driver}, cuBLAS {greeting['cublas']}", flush=True)
    return {"gpu": greeting["gpu"], "driver": driver, "cublas_version": greeting["cublas"]}


def recorded(rows: Iterable[Row], path: Path, machine: Row) -> Iterator[Row]:
    """Passes the rows on, each once it is in the file: a run that is cut short loses nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow([*row, *machine])
            writer.writerow([*row.values(), *machine.values()])
            yield row
