"""A run's graph, and the run as it stood at any step."""

import itertools
import json
import math

from typing_extensions import TypedDict

from nova_actors.errors import UsageError
from nova_actors.history.runs import Runs
from nova_actors.history.timeline import describe, locate
from nova_actors.journal import journal
from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Json
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.workflow.outline import Outline
from nova_ray.launch import is_editable
from nova_ray.report import WORKFLOW
from nova_ray.service.view import View
from nova_ray.studio.readable import Call, as_text, conversation, readable

MAX_FILES = 500


class Position(TypedDict):
    visits: dict[str, int]
    current: list[str]


class Reel(Position):
    outline: Outline
    first: int
    last: int
    events: int
    state: dict[str, Json] | None
    """Of a workflow of the user's own."""


class Frame(Position):
    run_id: str
    """That of a parent, for a step before the fork."""
    step: str
    number: int
    rewound: bool
    """Whether a rewind has left it behind."""
    state: dict[str, Json]
    editable: list[str]
    """The fields that a fork may change, and that are shown whole."""
    updates: dict[str, Json]
    calls: list[Call]
    files: list[str]


class Difference(TypedDict):
    name: str
    sides: list[Json]


class Comparison(TypedDict):
    step: Difference | None
    """The first whose results differ."""
    fields: list[Difference]


def reel(store: Store, run_id: str, progress: Progress) -> Reel:
    drawn, first = progress.settings.get("outline", {"steps": [], "edges": []}), _lineage(store, run_id)[-1][1]
    state = None if progress.settings["workflow"].startswith("nova.") else readable(progress.state, Values(store.blobs))
    return Reel(
        **_position(progress), outline=drawn, first=first, last=progress.steps, events=progress.count, state=state
    )


def frame(view: View, run_id: str, number: int) -> Frame:
    store, lineage = view.store, _lineage(view.store, run_id)
    moment, values = locate(store, holder := _holder(store, run_id, number), number), Values(store.blobs)
    # A rewind of the parent counts only if it came before the fork.
    until = min((first for _, first in lineage if first > number), default=math.inf)
    found, workflow = describe(moment), moment.progress.settings["workflow"]
    state = readable(found["state"], values)
    return Frame(
        **_position(moment.progress),
        run_id=holder,
        rewound=any(to <= number < at <= until for to, at in view.cached(_rewinds, holder)),
        step=moment.step,
        number=moment.number,
        state=state,
        editable=[
            name for name in state if is_editable(workflow, name) and state[name] == found["state"].get(name, ...)
        ],
        updates=readable(found["updates"], values),
        calls=conversation(found["calls"], values),
        files=sorted(_files(moment.progress))[:MAX_FILES],
    )


def file_at(store: Store, run_id: str, number: int, path: str) -> str:
    files = _files(locate(store, _holder(store, run_id, number), number).progress)
    if path not in files:
        raise UsageError(f"There is no file {path!r} at step {number}.")
    return as_text(Values(store.blobs).decode(files[path])) if files[path] else "(deleted)"


def compare(runs: Runs, one: str, other: str) -> Comparison:
    found, values = runs.compare(one, other), Values(runs.store.blobs)
    first = found["first_difference"]
    return Comparison(
        step=first and Difference(name=first["step"], sides=readable(first["updates"], values)),
        fields=[Difference(name=name, sides=readable(sides, values)) for name, sides in found["state"].items()],
    )


def _position(progress: Progress) -> Position:
    top = progress.frames.get("")
    return Position(visits=top.visits if top else {}, current=top.ready if top else [])


def _files(progress: Progress) -> dict[str, Json]:
    """The run's workspace, and what a build has changed so far."""
    files = {path: {"$": "blob", "of": entry["blob"]} for path, entry in progress.files.items() if "blob" in entry}
    changes = progress.state["changes"] if progress.settings["workflow"] == WORKFLOW else {}
    return files | changes


def _rewinds(store: Store, run_id: str) -> list[tuple[int, int]]:
    """The step that each went back to, and the number that it went on with."""
    found = []
    for count in journal.places_of(store.folder(run_id), "restore"):
        progress, later = store.open(run_id, lambda progress, count=count: progress.count <= count)  # type: ignore[misc]
        for record in itertools.islice(later, count + 1 - progress.count):
            progress.read(record)
        found.append((json.loads(record.data)["number"], progress.steps))
    return found


def _holder(store: Store, run_id: str, number: int) -> str:
    return next((name for name, first in _lineage(store, run_id) if first <= number), run_id)


def _lineage(store: Store, run_id: str) -> list[tuple[str, int]]:
    """The run and the parents that are still stored, each with the number of its first step."""
    found: dict[str, int] = {}
    while run_id and run_id not in found and (opening := [*itertools.islice(journal.read(store.folder(run_id)), 2)]):
        found[run_id] = json.loads(opening[-1].data)["number"] if opening[-1].kind == "restore" else 1
        run_id = json.loads(opening[0].data).get("parent")
    return [*found.items()]
