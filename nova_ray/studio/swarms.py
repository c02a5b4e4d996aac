"""A run's attempts side by side, and its debates."""

import re

from typing_extensions import TypedDict

from nova_actors.history.timeline import calls_in
from nova_actors.journal import journal
from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Record
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.teamwork.debate import Decision
from nova_actors.teamwork.swarm import attempt_name
from nova_ray.build.verdict import Verdict
from nova_ray.report import attempts_of
from nova_ray.studio.readable import Call, conversation, readable


class Attempt(TypedDict):
    id: str
    swarm: str
    task: str | None
    number: int
    agent: str
    approach: str | None
    outcome: str
    tokens: int
    won_because: str | None


class Work(TypedDict):
    diff: str
    tests: Verdict | None
    calls: list[Call]


class Debate(TypedDict):
    question: str
    decision: Decision


def attempts(progress: Progress) -> list[Attempt]:
    more = (
        {"swarm": each["id"].partition(" of ")[2], "won_because": progress.notes.get(f"won {each['id']}")} | each
        for each in attempts_of(progress)
    )
    return [*more]  # type: ignore[list-item]


def work(store: Store, run_id: str, progress: Progress, names: list[str]) -> dict[str, Work]:
    """Of several attempts at once, since it takes a pass over the journal."""
    values, records = Values(store.blobs), {name: list[Record]() for name in names}
    for record in journal.read(store.folder(run_id)):
        if (scope := re.match(r"(.*):attempt-(\d+):", record.key)) and (
            name := attempt_name(int(scope[2]), scope[1])
        ) in records:
            records[name].append(record)

    def of(name: str) -> Work:
        candidate = readable(progress.notes.get(f"candidate {name}", {}), values)
        calls = conversation(calls_in(records[name]), values)
        return Work(diff=candidate.get("diff", ""), tests=candidate.get("verdict"), calls=calls)

    return {name: of(name) for name in names}


def debates(store: Store, progress: Progress) -> list[Debate]:
    held = (note for name, note in progress.notes.items() if name.startswith("debate of "))
    return [readable(note, Values(store.blobs)) for note in held]
