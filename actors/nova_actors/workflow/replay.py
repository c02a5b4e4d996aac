"""Runs a workflow's steps again against what its journal recorded, and stops at the first difference."""

import collections
import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nova_actors.errors import Halt, NovaError
from nova_actors.journal import journal
from nova_actors.journal.progress import Progress
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import ORIGIN, Json, Record, to_json
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.journal.workspace import Workspace
from nova_actors.models.settings import ModelSettings
from nova_actors.workflow.effects import Effects
from nova_actors.workflow.roster import Roster
from nova_actors.workflow.scheduler import Scheduler

DIVERGED = "diverged"
END_OF_RECORD = Halt("paused", "The journal ends here.")


@dataclass(frozen=True)
class Replay:
    steps: int
    """How many steps gave the recorded result."""
    divergence: str | None
    """The first difference, which names its step."""


class Tape(Recorder):
    """Stands where the recorder does. It writes nothing, and compares what it is given with the journal."""

    def __init__(self, store: Store, run_id: str, scratch: Path) -> None:
        self.progress, self.workspace = Progress(), Workspace(scratch, store.blobs)
        self.matched = 0
        records = list(journal.read(store.folder(run_id)))
        # From the latest fork or rewind, or else from the first wave.
        restores = [place for place, record in enumerate(records) if record.kind == "restore"]
        start = restores[-1] if restores else next(place for place, r in enumerate(records) if r.kind == "next")
        for record in records[: start + 1]:
            self.progress.read(record)
        self.final_reason = store.load(run_id).reason
        self.workspace.restore(self.progress.files)
        self.effects = {key: value for frame in self.progress.frames.values() for key, value in frame.effects.items()}
        self.results: dict[str, Json] = {}
        self._files: dict[str, list[Json]] = collections.defaultdict(list)
        self._waves: dict[str, collections.deque[Json]] = collections.defaultdict(collections.deque)
        for record in records[start + 1 :]:
            self._index(record, json.loads(record.data))

    def _index(self, record: Record, data: Json) -> None:
        match record.kind:
            case "step":
                self.results[record.key] = data
            case "effect":
                self.effects[record.key] = data
            case "files":
                self._files[record.key].append(data)
            case "next":
                self._waves[record.key].append(data["ready"])

    def write(self, kind: str, key: str, data: Json) -> None:
        if kind == "step":
            self._compare_step(key, data)
        elif kind == "next":
            self._compare_route(key, data["ready"])
        self.progress.apply(Record(0, kind, key, "", ORIGIN), data)

    def _compare_step(self, key: str, update: Json) -> None:
        if (recorded := self.results.get(key)) is None:
            raise END_OF_RECORD
        for name in recorded | update:
            before, now = (to_json(side[name]) if name in side else "nothing" for side in (recorded, update))
            if before != now:
                raise Halt(DIVERGED, f"Step {key} set {name!r} to {before:.200}, and now sets it to {now:.200}.")
        self.matched += 1

    def _compare_route(self, path: str, ready: list[str]) -> None:
        if not self._waves[path]:
            raise END_OF_RECORD
        if (recorded := self._waves[path].popleft()) != ready:
            last = ", ".join(self.progress.frames[path].wave(path)) or f"the start of {path}"
            before, now = (", ".join(names) or "the end" for names in (recorded, ready))
            raise Halt(DIVERGED, f"After {last} the run went to {before}, and now goes to {now}.")

    def save_files(self, key: str) -> None:
        for changes in self._files.pop(key, []):
            self.workspace.apply(changes)

    def flush(self) -> None:
        """There is nothing to sync."""

    def check_room(self) -> None:
        """Nor any disk to fill."""


class RecordedEffects(Effects):
    def __init__(self, tape: Tape, values: Values, roster: Roster) -> None:
        super().__init__("", tape, values, roster, ModelSettings())
        self._tape = tape

    def open_step(self, step: str) -> None:
        if step not in self._tape.results:
            raise END_OF_RECORD  # a step that never finished must not run for the first time here
        super().open_step(step)

    async def recall(self, key: str, kind: Any, in_order: bool) -> tuple[bool, Any]:
        self._require(key)
        self._tape.save_files(key)
        return await self.peek(key, kind)

    async def _once(self, key: str, perform: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._require(key)

    def _effects_at(self, key: str) -> dict[str, Json]:
        return self._tape.effects

    def _require(self, key: str) -> None:
        if key not in self._tape.effects:
            step, _, call = key.partition(":")
            name = call.rpartition(":")[2].rpartition("-")[0]
            raise Halt(DIVERGED, f"Step {step} now asks for {name!r} with an input that the journal does not hold.")


async def replay(scheduler: Scheduler, tape: Tape) -> Replay:
    try:
        scheduler.enter(scheduler.changes(dict))
        await scheduler.run()
    except Halt as halt:
        return Replay(tape.matched, halt.reason if halt.status == DIVERGED else None)
    except NovaError as error:
        ended_so = tape.final_reason == str(error)
        return Replay(tape.matched, None if ended_so else str(error))
    return Replay(tape.matched, None)
