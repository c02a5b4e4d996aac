"""The projects that were last open."""

import contextlib
import json
import os
from pathlib import Path

from nova_actors.errors import UsageError
from nova_actors.journal.disk import write_whole
from nova_actors.journal.home import home_folder
from nova_ray.settings import find_project

VERSION = 1
MOST = 10


def state_folder() -> Path:
    home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := home_folder() / "desktop").mkdir(mode=0o700, exist_ok=True)
    return folder


def projects() -> list[Path]:
    """The latest first. A list that cannot be read is no reason to keep the window shut."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads((state_folder() / "recent.json").read_bytes())
        if stored["version"] == VERSION:
            return [path for path in map(Path, stored["projects"]) if path.is_absolute() and os.path.isdir(path)]
    return []


def remember(project: Path) -> None:
    latest = [str(path) for path in dict.fromkeys([project, *projects()])][:MOST]
    with contextlib.suppress(OSError):
        write_whole(state_folder() / "recent.json", json.dumps({"version": VERSION, "projects": latest}).encode())


def first_project(given: Path | None) -> Path | None:
    """What to open at the start, if anything."""
    if given:
        if not os.path.isdir(given := Path(os.path.expanduser(given))):
            raise UsageError(f"There is no folder {given}. Give a project's folder, or none.")
        return given.resolve()
    here = find_project()
    # A launcher starts programs in the home folder, which can be a repository too.
    if here != Path.home().resolve() and ((here / "nova.toml").is_file() or (here / ".git").exists()):
        return here
    return next(iter(projects()), None)
