"""Fills the wheel with what `make install` installs. It holds no Python, so any Python takes it."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeInstall(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.tree = tempfile.TemporaryDirectory()
        tree = Path(self.tree.name)
        # With no CUDA toolkit, make runs a pip of its own, which this PYTHONPATH would disable.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = ["make", "install", "DESTDIR=", f"PREFIX={tree}"]
        subprocess.run(command, cwd=self.root, env=environment, check=True)

        system = os.environ.get("WHEEL_PLATFORM", f"linux_{platform.machine()}")
        build_data["tag"] = f"py3-none-{system}"
        build_data["pure_python"] = False
        files = {str(f): str(f.relative_to(tree)) for f in tree.rglob("*") if f.is_file()}
        del files[f"{tree}/bin/tcshim"]
        build_data["shared_scripts"] = {f"{tree}/bin/tcshim": "tcshim"}
        build_data["shared_data"] = files

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.tree.cleanup()
