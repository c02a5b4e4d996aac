"""Where a run stands: a fold over its records that needs none of the workflow's code.

The owner, a resume and every view use this same fold, so they cannot disagree.
"""

import json
from dataclasses import dataclass, field

from nova_actors.budget.ledger import Ledger
from nova_actors.journal.records import ORIGIN, Json, Record


@dataclass
class Frame:
    """One pass through a workflow's graph. Its steps run in waves, and a wave's updates join in order."""

    state: dict[str, Json]
    appended: list[str]
    """The fields whose updates are appended."""
    ready: list[str] = field(default_factory=list)
    """The steps of the current wave, in declared order."""
    held: list[str] = field(default_factory=list)
    """Steps that were reached, and wait for branches that may still lead to them."""
    visits: dict[str, int] = field(default_factory=dict)
    results: dict[str, dict[str, Json]] = field(default_factory=dict)
    effects: dict[str, Json] = field(default_factory=dict)
    joined: bool = False

    def updates(self) -> list[tuple[str, dict[str, Json]]]:
        def declared(result: tuple[str, Json]) -> int:
            return self.ready.index(result[0].partition("#")[0])

        return sorted(self.results.items(), key=declared)

    def join(self) -> None:
        if not self.joined:
            self.joined = True
            for _, update in self.updates():
                for name, value in update.items():
                    if name in self.appended:
                        self.state[name].extend(value)
                    else:
                        self.state[name] = value

    def advance(self, ready: list[str], held: list[str]) -> None:
        self.join()
        self.ready, self.held, self.results, self.effects, self.joined = ready, held, {}, {}, False
        for name in ready:
            self.visits[name] = self.visits.get(name, 0) + 1


@dataclass
class Progress:
    count: int = 0
    chain: bytes = ORIGIN
    settings: dict[str, Json] = field(default_factory=dict)
    """What the run was last started with: workflow, model and budget."""
    status: str = "running"
    reason: str = ""
    started: int = 0
    updated: int = 0
    active: int = 0
    """Microseconds spent running, pauses left out."""
    frames: dict[str, Frame] = field(default_factory=dict)
    notes: dict[str, Json] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def state(self) -> dict[str, Json]:
        return self.frames[""].state if self.frames else {}

    def frame_of(self, key: str) -> Frame:
        return self.frames[""]

    def read(self, record: Record) -> None:
        self.apply(record, json.loads(record.data))

    def apply(self, record: Record, data: Json) -> None:
        key = record.key
        match record.kind:
            case "step":
                self.frame_of(key).results[key] = data
            case "next":
                self.frames[key].advance(data["ready"], data.get("held", []))
            case "effect":
                self.frame_of(key).effects[key] = data
            case "enter":
                self.frames[key] = Frame(**data)
            case "reserve":
                self.ledger.reserve(key, data)
            case "settle":
                self.ledger.settle(key, data)
            case "note":
                self.notes[key] = data
            case "start":
                self.settings = self.settings | data
                self.status, self.reason = "running", ""
                self.started, self.updated = self.started or record.time, record.time
            case "stop":
                self.status, self.reason = data["status"], data["reason"]
        self.active += record.time - self.updated
        self.count, self.chain, self.updated = self.count + 1, record.chain, record.time
