"""Where a run stands: a fold over its records that needs none of the workflow's code.

The owner, a resume and every view use this same fold, so they cannot disagree.
"""

import json
from dataclasses import dataclass, field

from nova_actors.journal.ledger import Ledger
from nova_actors.journal.records import ORIGIN, TAG, Json, Record

FINAL = ("done", "cancelled")

_parse = json.JSONDecoder().raw_decode


def path_of(key: str) -> str:
    """The frame that a step or effect belongs to: `outer#1/` for `outer#1/inner#2[0]:effect`."""
    step = key.partition(":")[0]
    return step[: step.rfind("/") + 1]


def is_under(key: str, step: str) -> bool:
    """Whether `key` is this step, or one of its items, effects or nested steps."""
    return key.startswith(step) and key[len(step) : len(step) + 1] in ("", "[", ":", "/")


@dataclass
class Frame:
    """One pass through a workflow's graph. Its steps run in waves, and a wave's updates join in order."""

    state: dict[str, Json]
    reducers: dict[str, str]
    """`append`, `merge` or `custom`, for the fields that are not simply replaced."""
    ready: list[str] = field(default_factory=list)
    """The steps of the current wave, in declared order."""
    held: list[str] = field(default_factory=list)
    """Steps that were reached, and wait for branches that may still lead to them."""
    visits: dict[str, int] = field(default_factory=dict)
    results: dict[str, dict[str, Json]] = field(default_factory=dict)
    effects: dict[str, Json] = field(default_factory=dict)
    joined: bool = False

    def wave(self, path: str) -> list[str]:
        return [f"{path}{name}#{self.visits[name]}" for name in self.ready]

    def updates(self) -> list[tuple[str, dict[str, Json]]]:
        if len(self.results) < 2:
            return list(self.results.items())
        places = {name: place for place, name in enumerate(self.ready)}

        def declared(result: tuple[str, Json]) -> tuple[int, int]:
            name, _, visit = result[0].rpartition("/")[2].partition("#")
            return places[name], int(visit.partition("[")[2][:-1] or 0)

        return sorted(self.results.items(), key=declared)

    def join(self, reduced: dict[str, Json]) -> None:
        """Apply the wave's updates. `reduced` holds what custom reducers made of theirs."""
        if self.joined:
            return
        self.joined = True
        for _, update in self.updates():
            for name, value in update.items():
                match self.reducers.get(name):
                    case "append":
                        self.state[name].extend(value)
                    case "merge":
                        self.state[name] = _merge(self.state[name], value)
                    case None:
                        self.state[name] = value
        self.state |= reduced

    def advance(self, ready: list[str], held: list[str]) -> None:
        self.join({})
        self.ready, self.held, self.results, self.effects, self.joined = ready, held, {}, {}, False
        for name in ready:
            self.visits[name] = self.visits.get(name, 0) + 1


def _merge(old: Json, new: Json) -> Json:
    if TAG not in old and TAG not in new:
        old |= new
        return old
    pairs = [pair for part in (old, new) for pair in (part["of"] if TAG in part else map(list, part.items()))]
    return {TAG: "dict", "of": list({repr(pair[0]): pair for pair in pairs}.values())}


@dataclass
class Progress:
    count: int = 0
    chain: bytes = ORIGIN
    settings: dict[str, Json] = field(default_factory=dict)
    """What the run was last started with: workflow, source, code, model and budget."""
    status: str = "running"
    reason: str = ""
    started: int = 0
    updated: int = 0
    active: int = 0
    """Microseconds spent running, pauses left out."""
    steps: int = 0
    """How many steps were scheduled. This numbers them, and never goes back."""
    latest: list[str] = field(default_factory=list)
    """The steps that were scheduled last."""
    gates: dict[str, Json] = field(default_factory=dict)
    """The questions that wait for a person."""
    ledger: Ledger = field(default_factory=Ledger)

    # The run's position, which a fork or rewind takes back:
    frames: dict[str, Frame] = field(default_factory=dict)
    notes: dict[str, Json] = field(default_factory=dict)
    mail: dict[str, list[Json]] = field(default_factory=dict)
    """Each agent's unread messages, the oldest first."""
    files: dict[str, Json] = field(default_factory=dict)

    @property
    def state(self) -> dict[str, Json]:
        return self.frames[""].state if self.frames else {}

    def open_gates(self) -> list[dict[str, Json]]:
        gates = {} if self.status in FINAL else self.gates
        return [{"key": key, "step": key.partition(":")[0], **gate} for key, gate in sorted(gates.items())]

    def frame_of(self, key: str) -> Frame:
        return self.frames[path_of(key)]

    def read(self, record: Record) -> None:
        self.apply(record, _parse(record.data)[0])

    def apply(self, record: Record, data: Json) -> None:
        key = record.key
        match record.kind:
            case "step":
                self.frame_of(key).results[key] = data
                self.frames.pop(f"{key}/", None)
            case "next":
                self.frames[key].advance(data["ready"], data.get("held", []))
                self.latest = self.frames[key].wave(key)
                self.steps += len(self.latest)
            case "effect":
                self.frame_of(key).effects[key] = data
                self.gates.pop(key, None)
            case "retry":
                for call in data["dropped"]:
                    self.frame_of(key).effects.pop(call, None)
            case "join":
                self.frames[key].join(data)
            case "enter":  # again on a resume, if the state's fields have changed
                frame = self.frames.setdefault(key, Frame({}, {}))
                frame.state, frame.reducers = data["state"] | frame.state, data["reducers"]
            case "reserve":
                self.ledger.reserve(key, data)
            case "settle":
                self.ledger.settle(key, data)
            case "note":
                self.notes[key] = data
            case "message":
                for name in data["to"]:
                    self.mail.setdefault(name, []).append({part: data[part] for part in ("from", "type", "body")})
            case "read":
                self.mail[data["by"]] = [each for each in self.mail[data["by"]] if each["type"] != data["type"]]
            case "files":
                self.files = {name: entry for name, entry in (self.files | data).items() if entry}
            case "gate":
                self.gates[key] = data
            case "start":
                self.settings, self.gates = self.settings | data, {}
                self.status, self.reason = "running", ""
                self.started = self.started or record.time
            case "stop":
                self.status, self.reason = data["status"], data["reason"]
            case "restore":
                self._take_position(data)
                self.steps, self.latest = max(self.steps + 1, data["number"]), [key]
        self.count, self.chain = self.count + 1, record.chain
        if record.kind != "erasure":  # which is not the run's own doing
            if self.status == "running" and record.kind != "start":
                self.active += record.time - self.updated
            self.updated = record.time

    def position(self) -> dict[str, Json]:
        frames = {path: vars(frame) for path, frame in self.frames.items()}
        return {"frames": frames, "notes": self.notes, "mail": self.mail, "files": self.files}

    def _take_position(self, position: dict[str, Json]) -> None:
        self.frames = {path: Frame(**frame) for path, frame in position["frames"].items()}
        self.notes, self.mail, self.files = position["notes"], position.get("mail", {}), position["files"]

    def to_json(self) -> Json:
        return vars(self) | self.position() | {"chain": self.chain.hex(), "ledger": vars(self.ledger)}

    @classmethod
    def from_json(cls, stored: Json) -> "Progress":
        progress = cls(**stored | {"chain": bytes.fromhex(stored["chain"]), "ledger": Ledger(**stored["ledger"])})
        progress._take_position(stored)
        return progress
