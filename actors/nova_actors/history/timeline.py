"""A run's steps in order, and where the run stood just before each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nova_actors.errors import UsageError
from nova_actors.journal.progress import Progress, is_under, path_of
from nova_actors.journal.records import Json, Record
from nova_actors.journal.store import Store


@dataclass
class Step:
    number: int
    id: str
    updates: dict[str, Json] = field(default_factory=dict)
    """What it returned, by id: one update, or one for each item of a fan-out. Empty until it finishes."""
    tokens: int = 0
    rewound: bool = False
    """Whether it belongs to a future that a rewind left behind."""


def list_steps(store: Store, run_id: str) -> list[Step]:
    steps: list[Step] = []
    current: dict[str, Step] = {}
    progress, records = store.open(run_id, lambda _: False)
    for record in records:
        spent = progress.ledger.input + progress.ledger.output
        progress.read(record)
        if record.kind == "restore":
            _mark_rewound(steps, record)
        if record.kind in ("next", "restore"):
            first = progress.steps - len(progress.latest) + 1
            steps += (new := [Step(number, key) for number, key in enumerate(progress.latest, first)])
            current |= {step.id: step for step in new}
        elif record.kind in ("step", "settle"):
            key = record.key.partition(":")[0]
            if step := current.get(key) or current.get(_without_item(key)):
                step.tokens += progress.ledger.input + progress.ledger.output - spent
                if record.kind == "step":
                    step.updates[key] = json.loads(record.data)
    return steps


def _mark_rewound(steps: list[Step], restore: Record) -> None:
    number = json.loads(restore.data)["number"]
    for step in steps:
        step.rewound |= step.number >= number


@dataclass
class Moment:
    """Just before a step ran."""

    step: str
    number: int
    progress: Progress
    later: Iterator[Record]

    def wave(self) -> Iterator[Record]:
        """The records of this step and of those that ran beside it."""
        path = path_of(self.step)
        for record in self.later:
            if record.kind == "restore" or (record.kind, record.key) == ("next", path):
                return
            if record.key.startswith(path):
                yield record


def locate(store: Store, run_id: str, at: str | int) -> Moment:
    """`at` is a step's number, its id, or its name, which stands for its latest visit."""
    at = str(at).strip()
    whole = _without_item(at)
    if re.fullmatch(r"\d{1,12}", at):
        number = int(at)
    elif (moment := _by_visit(store, run_id, at)) is not None:
        return moment
    else:
        steps = list_steps(store, run_id)
        matches = [step for step in steps if whole in (step.id, re.sub(r"#\d+", "", step.id), _name(step.id))]
        number = max(matches, key=lambda step: (not step.rewound, step.number)).number if matches else 0

    def earlier(progress: Progress) -> bool:
        return progress.steps < number

    progress, later = store.open(run_id, earlier)
    _fold_while(progress, later, earlier)
    if not 0 <= progress.steps - number < len(progress.latest):
        parent = (
            f" Earlier steps are in its parent, {progress.settings['parent']}." if "parent" in progress.settings else ""
        )
        raise UsageError(f"Run {run_id} has no step {at!r}. See `nova show {run_id} --steps`.{parent}")
    return Moment(progress.latest[number - progress.steps - 1] + at[len(whole) :], number, progress, later)


def _by_visit(store: Store, run_id: str, at: str) -> Moment | None:
    """The quick way to `name#visit`. A rewind clears the checkpoints, so visits only grow along them."""
    if not (parts := re.fullmatch(r"([\w-]+)#(\d{1,12})", at)):
        return None

    def earlier(progress: Progress) -> bool:
        return not progress.frames or progress.frames[""].visits.get(parts[1], 0) < int(parts[2])

    progress, later = store.open(run_id, earlier)
    if not progress.count:
        return None
    _fold_while(progress, later, earlier)
    if at not in progress.latest:
        return None
    return Moment(at, progress.steps - len(progress.latest) + 1 + progress.latest.index(at), progress, later)


def _fold_while(progress: Progress, records: Iterator[Record], earlier: Callable[[Progress], bool]) -> None:
    while earlier(progress) and (record := next(records, None)):
        progress.read(record)


def _without_item(key: str) -> str:
    return re.sub(r"\[\d+\]$", "", key)


def _name(key: str) -> str:
    return key.rpartition("/")[2].partition("#")[0]


def keep_siblings(moment: Moment) -> None:
    """Add to the moment what the other steps of its wave did, so that only the step itself runs again."""
    progress, path = moment.progress, path_of(moment.step)
    if len(progress.frames[path].ready) == 1 and not moment.step.endswith("]"):
        return
    for record in moment.wave():
        is_work = record.kind in ("step", "effect", "enter", "next", "join", "files")
        if is_work and (record.kind, record.key) != ("join", path) and not is_under(record.key, moment.step):
            progress.read(record)


def describe_step(store: Store, run_id: str, at: str | int) -> dict[str, Json]:
    return describe(locate(store, run_id, at))


def describe(moment: Moment) -> dict[str, Json]:
    """A step as it is journaled: the state that it received, its calls, and what it returned."""
    records = [record for record in moment.wave() if is_under(record.key, moment.step)]
    own = (r for r in records if r.kind == "step" and moment.step in (r.key, _without_item(r.key)))
    return {
        "step": moment.step,
        "number": moment.number,
        "state": moment.progress.frame_of(moment.step).state,
        "calls": calls_in(records),
        "updates": {record.key: json.loads(record.data) for record in own},
    }


def calls_in(records: Iterable[Record]) -> dict[str, Json]:
    calls: dict[str, Json] = {}
    for record in records:
        if part := {"request": "request", "gate": "request", "effect": "result", "settle": "tokens"}.get(record.kind):
            calls.setdefault(record.key, {})[part] = json.loads(record.data)
    return calls
