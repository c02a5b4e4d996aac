"""Where this installation came from (PEP 610), and installing it from there again."""

import importlib.metadata
import importlib.util
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from nova_actors.errors import NovaError, UsageError
from nova_ray.desktop import NAME


def installer() -> list[str]:
    if uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv"):
        # A project's own uv settings, in the working folder, must not choose the index.
        return [uv, "--directory", sys.prefix, "pip", "install", "--python", sys.executable]
    return [sys.executable, "-P", "-m", "pip", "install"]


def requirement() -> list[str]:
    """Always with its address: on an index, the bare name would be somebody else's package."""
    try:
        record = json.loads(importlib.metadata.distribution(NAME).read_text("direct_url.json") or "")
        url: str = record["url"]
    except (importlib.metadata.PackageNotFoundError, ValueError, LookupError, TypeError):
        raise UsageError(
            "This installation does not record where it came from. Install it again from its git URL or folder."
        ) from None
    extra = "[desktop]" if importlib.util.find_spec("pytauri_wheel") else ""
    if url.startswith("file:"):
        if not (path := Path(url2pathname(urlsplit(url).path))).exists():
            raise UsageError(f"It was installed from {path}, which is gone. Install it again from where it now is.")
        if record.get("dir_info", {}).get("editable"):
            return ["--editable", f"{path / record.get('subdirectory', '')}{extra}"]
    if vcs := record.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # older pips refuse one with no host
        url = "@".join(filter(None, [f"{vcs['vcs']}+{url}", vcs.get("requested_revision")]))
    if "subdirectory" in record:
        url += f"#subdirectory={record['subdirectory']}"
    return [f"{NAME}{extra} @ {url}"]


def update(say: Callable[[str], None]) -> None:
    command = [*installer(), *requirement()]
    # The version stays the same between commits, so an installer would otherwise find nothing to do.
    if command[0] == sys.executable:
        steps = [command, [*command, "--force-reinstall", "--no-deps"]]
    else:
        steps = [[*command, "--reinstall-package", NAME]]
    for step in steps:
        say(f"$ {shlex.join(step)}")
        if subprocess.run(step).returncode:
            raise NovaError("The update failed, for the reason above. Put that right, and run it again.")
    say("Updated. Windows and servers that are open keep the old version until you start them again.")
