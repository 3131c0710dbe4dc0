"""Puts the driver into the Python wheel."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddDriver(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "target/wheel")
        subprocess.run([Path(self.root, "packaging/stage"), folder], check=True)
        build_data["force_include"][str(folder)] = "cruller"
        build_data.update(pure_python=False, tag="py3-none-linux_x86_64")
