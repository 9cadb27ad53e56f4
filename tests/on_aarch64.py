"""A pytest plugin: the programs of the binding tests run on an aarch64 Python under qemu-user."""

import front
from support import fetched

run_natively = front.run_program


def run_emulated(command, *arguments, **variables):
    # The static qemu has no loader of its own to act on LD_PRELOAD.
    qemu = ["qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu"]
    python = fetched("python-aarch64") / "bin/python"
    return run_natively([*qemu, python, *command[1:]], *arguments, **variables)


def pytest_configure():
    front.run_program = run_emulated
