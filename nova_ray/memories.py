"""The memories in NOVA_HOME as one project sees them, for the commands."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.errors import UsageError
from nova_actors.journal.home import home_folder, new_run_id
from nova_actors.memory import scopes, store
from nova_memory.entries import Entry
from nova_ray import sync

if TYPE_CHECKING:
    from nova_ray.launch import Flags, Launch

CONSOLIDATION_TOKENS = 50_000


class Memory(store.Memory):
    """`nova.Memory`. In a store that syncs, a forget leaves the logs too before it returns."""

    def _forget(self, keys: list[str] | None) -> int:
        count, folder = super()._forget(keys), self.library.folder
        if folder.name == scopes.FOLDER and (folder.parent / sync.FOLDER).exists():
            from nova_ray.sync.replica import Replica

            with Replica(folder.parent) as replica:
                replica.settle(publish=False, apply=False)
        return count


def scope_named(project: Path, *, pool: str | None = None, agent: str | None = None) -> str | None:
    if pool and agent:
        raise UsageError("Give a pool or an agent, not both.")
    return scopes.pool(pool, project) if pool else scopes.private(agent, project) if agent else None


def open_store() -> Memory:
    (home := home_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    return Memory.open(home / scopes.FOLDER)


def seen_from(memory: Memory, project: Path, scope: str | None = None) -> Memory:
    """One scope. Without one, it writes to the user's pool and reads all of the project's scopes too."""
    ours = (name for name in memory.library.scopes() if scopes.project_of(name) == str(project))
    return memory.within(scope) if scope else memory.within(scopes.USER, [*ours])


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
    homes = {scope: list(filter(memory.within(scope).get, ids)) for scope in memory.library.scopes()}
    if unknown := set(ids).difference(*homes.values()):
        raise UsageError(f"There is no memory {min(unknown)!r}, so nothing was forgotten. See `nova memory list`.")
    return sum(memory.within(scope).forget(*names) for scope, names in homes.items() if names)


def consolidate(
    memory: Memory, project: Path, flags: "Flags", drive: Callable[[str, "Launch"], None], archive_after: float = 180
) -> dict[str, Any]:
    """Run the model over the turns that wait, and tidy. The run is then deleted: its prompts only repeat memories."""
    from nova_actors.history.runs import Runs
    from nova_ray import consolidation
    from nova_ray.launch import Launch
    from nova_ray.report import report
    from nova_ray.settings import load_settings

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
        state = consolidation.Consolidation(scopes=waiting)
        try:
            drive(run_id, Launch(lambda: consolidation.flow, state, project, load_settings(project), flags))
            ran = report(run_id, runs.store.inspect(run_id))
            done = {name: (ran | ran["state"])[name] for name in done}
        finally:
            if run_id in runs.ids():
                runs.prune([run_id])
    tidied = [scope.tidy(archive_after) for scope in each_scope(memory)]
    done |= {name: sum(each[name] for each in tidied) for name in ("archived", "summaries")}
    return done | {"waiting": sum(scope.stats()["to_extract"] for scope in each_scope(memory))}


def add_rule(memory: Memory, project: Path, text: str, rule: dict[str, Any]) -> str:
    """Put it in the Taste Vault."""
    from nova_ray.agents import agent_named, load_agents

    rule = rule | {"agents": [agent_named(load_agents(project), name).name for name in rule["agents"]]}
    return memory.add_many([{"text": text, "rule": rule, "pinned": True, "importance": 1}], embed=False)[0]
