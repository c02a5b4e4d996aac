"""The wheel's build step: bundles the studio where Node.js is there to do it."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        def npm(*words: str) -> bool:
            return not subprocess.run(["npm", *words], cwd=Path(__file__).parent).returncode

        if version == "editable":  # `make studio` keeps that one's bundle current
            return
        shutil.rmtree(Path(self.root, "nova_ray/studio/static"), ignore_errors=True)
        if not (shutil.which("npm") and npm("ci", "--include=dev") and npm("run", "build")):
            self.app.display_warning("The studio is left out: bundling it takes Node.js 20.19 or later.")
