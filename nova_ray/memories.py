"""The memories in NOVA_HOME as one project sees them, for the commands."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.errors import UsageError
from nova_actors.journal.home import home_folder
from nova_actors.memory import scopes
from nova_actors.memory.store import Memory
from nova_memory.entries import Entry

if TYPE_CHECKING:
    from nova_ray.service import Flags, Watcher

CONSOLIDATION_TOKENS = 50_000


def scope_named(project: Path, *, pool: str | None = None, agent: str | None = None) -> str | None:
    if pool and agent:
        raise UsageError("Give a pool or an agent, not both.")
    return scopes.pool(pool, project) if pool else scopes.private(agent, project) if agent else None


@contextlib.contextmanager
def opened(project: Path, scope: str | None) -> Iterator[Memory]:
    """One scope. Without one, it writes to the user's pool and reads all of the project's scopes too."""
    (home := home_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    with Memory.open(home / scopes.FOLDER) as memory:
        ours = [name for name in memory.library.scopes() if scopes.project_of(name) == str(project)]
        yield memory.within(scope) if scope else memory.within(scopes.USER, ours)


def each_scope(memory: Memory) -> list[Memory]:
    return [memory.within(scope) for scope in (memory.scope, *memory.pools)]


def label(scope: str) -> str:
    return scope.partition(" in ")[0].removeprefix("pool ")


def document(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(mode="json") | {"scope": label(entry.scope)}


def check_code(memory: Memory, project: Path) -> None:
    """The user's pool is left out: its memories are about no one project's files."""
    from nova_ray.codemap import places

    fingerprint = places.in_folder(project)
    for scope in each_scope(memory):
        if scope.scope != scopes.USER:
            scope.check_code(fingerprint)


def links(project: Path, given: list[str]) -> dict[str, list[str]]:
    """Places as typed, from the current folder, with their present fingerprints."""
    from nova_ray.codemap import places

    fingerprint, found = places.in_folder(project), {}
    for place in given:
        if not (now := fingerprint(named := in_project(project, place))):
            raise UsageError(f"The project has no {place}. Give a file, or a file and a name as in src/app.py::main.")
        found[named] = [now]
    return found


def in_project(project: Path, place: str) -> str:
    path, separator, symbol = place.partition("::")
    return os.path.relpath(Path(path).resolve(), project) + separator + symbol.rpartition(".")[2]


def forget(memory: Memory, ids: list[str]) -> int:
    """By id, in whichever project."""
    everywhere = memory.within(scopes.USER, memory.library.scopes())
    homes: dict[str, list[str]] = {}
    for name in ids:
        if not (entry := everywhere.get(name)):
            raise UsageError(f"There is no memory {name!r}, so nothing was forgotten. See `nova memory list`.")
        homes.setdefault(entry.scope, []).append(name)
    return sum(memory.within(scope).forget(*names) for scope, names in homes.items())


def extract(memory: Memory, project: Path, flags: "Flags", watcher: "Watcher") -> dict[str, Any]:
    """Run the model over the turns that wait. The run is then deleted: its prompts only repeat the memories."""
    from nova_actors.history.runs import Runs
    from nova_actors.journal.store import new_run_id
    from nova_ray import consolidation, service
    from nova_ray.report import report

    waiting = [scope.scope for scope in each_scope(memory) if scope.unread(1)]
    done: dict[str, Any] = {
        "status": "done",
        "read": 0,
        "learned": 0,
        "skipped": 0,
        "tokens": {"input": 0, "output": 0},
    }
    if waiting:
        runs, run_id = Runs(), f"consolidate-{new_run_id()}"
        launch = service.Launch(lambda: consolidation.flow, consolidation.Consolidation(scopes=waiting), project)
        try:
            service.drive(run_id, launch, flags, watcher)
            ran = report(run_id, runs.store.inspect(run_id))
            done = {name: (ran | ran["state"])[name] for name in done}
        finally:
            if run_id in runs.ids():
                runs.prune([run_id])
    return done | {"waiting": sum(scope.stats()["to_extract"] for scope in each_scope(memory))}
