"""The folders that a server was given, and the runs and files within them. It sees nothing else."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal import journal
from nova_actors.journal.progress import Progress
from nova_actors.journal.store import Store
from nova_actors.workflow.graph import Workflow
from nova_ray.flowfile.compiler import compile_file
from nova_ray.flowfile.loader import FLOW_FILES
from nova_ray.report import Report, listed
from nova_ray.settings import find_project

T = TypeVar("T")


@functools.lru_cache(maxsize=2000)
def _read_once(read: Callable[[Store, str], Any], store: Store, run_id: str, stamp: str) -> Any:
    return read(store, run_id)


class Refused(UsageError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status
        """As in HTTP."""

    def __str__(self) -> str:
        return str(self.args[0])


class View:
    def __init__(self, store: Store, folders: Sequence[Path]) -> None:
        self.store, self.folders = store, [folder.expanduser().resolve() for folder in folders]
        self._beginnings: dict[str, tuple[str, str]] = {}
        if missing := [folder for folder in self.folders if not folder.is_dir()]:
            raise UsageError(f"There is no folder {missing[0]}.")

    def holds(self, path: str | Path) -> bool:
        return any(map(Path(path).is_relative_to, self.folders))

    def place(self, given: str, start: Path | None = None) -> Path:
        """With links followed, so that none leads out. Nothing need be there yet."""
        try:
            path = ((start or self.folders[0]) / given).resolve()
        except (OSError, ValueError, RuntimeError):
            raise Refused(f"There is no file or folder {given!r}.", 404) from None
        if not self.holds(path):
            raise Refused(f"{given} is outside the folders that this server was given. See --folder.", 403)
        return path

    def path(self, given: str, start: Path | None = None) -> Path:
        if not os.path.exists(path := self.place(given, start)):
            raise Refused(f"There is no file or folder {given!r}.", 404)
        return path

    def project(self, given: str = "") -> Path:
        if not (path := self.path(given)).is_dir():
            raise Refused(f"{given} is not a folder.", 404)
        if path not in self.folders and (whole := find_project(path)) != path:  # or its caps and policy would not hold
            raise Refused(f"{given} is a part of the project {whole}. Name that.", 400)
        return path

    def projects(self) -> list[Path]:
        """The folders, and the repositories right inside them."""
        inside = (marker.parent for folder in self.folders for marker in sorted(folder.glob("[!.]*/.git")))
        return [*dict.fromkeys([*self.folders, *(path for path in inside if not path.is_symlink())])]

    def workflow(self, file: Path) -> Workflow[Any]:
        """From YAML or JSON, none of which may be outside."""
        if file.suffix.lower() not in FLOW_FILES:
            raise Refused(f"{file.name} is not a YAML or JSON file.", 404)
        return compile_file(file, lambda included: self.path(str(included)))

    def own(self, run_id: str) -> str:
        """As `run`, without reading more than its first record."""
        if not ((beginning := self._beginning(run_id)) and self.holds(beginning[1])):
            raise _no_run(run_id)
        return run_id

    def run(self, run_id: str) -> Progress:
        with contextlib.suppress(UsageError):
            if self.holds((progress := self.store.inspect(self.store.known(run_id))).settings.get("project", "")):
                return progress
        raise _no_run(run_id)

    def runs(self, before: str = "") -> Iterator[tuple[str, Report]]:
        """Each with its cursor, the last to start first. That order holds however they go on."""
        return (
            (cursor, self.cached(listed, name)) for name, cursor in self.beginnings() if not before or cursor < before
        )

    def cached(self, read: Callable[[Store, str], T], run_id: str) -> T:
        """What `read` makes of a run. For one that has stopped, it is made once."""
        if journal.is_owned(self.store.folder(run_id)):
            return read(self.store, run_id)
        found: T = _read_once(read, self.store, run_id, self.store.stamp(run_id))
        return found

    def beginnings(self) -> list[tuple[str, str]]:
        ids = self.store.run_ids()
        self._beginnings = {
            name: found for name in ids if (found := self._beginnings.get(name) or self._beginning(name))
        }
        latest_first = sorted(self._beginnings.items(), key=lambda named: named[1], reverse=True)
        holds = functools.cache(self.holds)
        return [(name, cursor) for name, (cursor, project) in latest_first if holds(project)]

    def _beginning(self, run_id: str) -> tuple[str, str] | None:
        with contextlib.suppress(NovaError, OSError, StopIteration):
            first = next(journal.read(self.store.folder(run_id)))
            return f"{first.time:020}-{run_id}", json.loads(first.data)["project"]
        return None


def _no_run(run_id: str) -> Refused:
    return Refused(f"There is no run {run_id!r} in this server's folders.", 404)
