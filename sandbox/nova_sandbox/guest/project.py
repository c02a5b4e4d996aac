"""Makes the project look installed, for code that asks `importlib.metadata` for its own version."""

import contextlib
import os
import re
import sys
import tomllib


def install_metadata() -> None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open("/work/pyproject.toml", "rb") as file:
        settings = tomllib.load(file)
        project = settings.get("project") or settings["tool"]["poetry"]
        name, version = re.sub(r"\W+", "_", project["name"]), project.get("version", "0")
        os.makedirs(folder := f"/tmp/site/{name}-0.dist-info")
        with open(f"{folder}/METADATA", "w") as metadata:
            metadata.write(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {version}\n")
        sys.path.append("/tmp/site")
