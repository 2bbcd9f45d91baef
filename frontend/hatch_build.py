"""Builds the frontend into webapp/static while the package is built."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FrontendHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (npm := shutil.which("npm")):
            raise SystemExit("Building Tipline needs Node.js 26, and npm is not on the PATH.")
        for arguments in (["ci", "--engine-strict"], ["run", "build"]):
            subprocess.run([npm, *arguments], cwd=Path(self.root) / "frontend", check=True)
