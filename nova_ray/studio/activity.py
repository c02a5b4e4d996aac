"""What each agent did in some runs, and who passed work or messages to whom."""

import collections
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from nova_actors.journal import journal
from nova_actors.journal.store import Store
from nova_actors.oversight.spans import spans_of
from nova_ray.report import attempts_of

NO_AGENT = "plain steps"


class Heat(TypedDict):
    agent: str
    calls: int
    seconds: float
    tokens: int
    cost: float
    success: float | None
    """The share of its finished attempts that were verified or, with no such attempts, of its calls that ended well."""


class Flow(TypedDict):
    sender: str
    receiver: str
    kind: str
    count: int


@dataclass
class Activity:
    totals: collections.Counter[tuple[str, str]] = field(default_factory=collections.Counter)
    """By agent and measure."""
    flows: collections.Counter[tuple[str, str, str]] = field(default_factory=collections.Counter)


def activity(store: Store, run_id: str) -> Activity:
    found, records = Activity(), list(journal.read(store.folder(run_id)))
    for span in spans_of(run_id, records)[1]:
        if span.kind in ("model", "tool"):
            facts = {"calls": 1, "sound": not span.error, "micros": span.end - span.start}
            facts |= {"tokens": span.facts.get("input", 0) + span.facts.get("output", 0)}
            facts |= {"nanos": span.facts.get("cost") or 0}
            found.totals.update({(span.agent or NO_AGENT, name): amount for name, amount in facts.items()})
    for attempt in attempts_of(store.load(run_id)):
        if attempt["outcome"].startswith(("verified", "gave up")):
            found.totals[attempt["agent"], "attempts"] += 1
            found.totals[attempt["agent"], "verified"] += attempt["outcome"] == "verified"
    for record in records:
        if record.kind == "message":
            letter = json.loads(record.data)
            found.flows.update((letter["from"] or NO_AGENT, name, letter["type"]) for name in letter["to"])
        elif record.kind == "reserve":
            call = json.loads(record.data)
            leads = {name[6:] for name in call["accounts"] if name.startswith("agent ")} - {call["agent"]}
            found.flows.update((lead, call["agent"], "work") for lead in leads)
    return found


def heat(runs: Iterable[Activity]) -> list[Heat]:
    """The busiest first."""
    totals = sum((run.totals for run in runs), collections.Counter[tuple[str, str]]())

    def row(agent: str) -> Heat:
        good, tried = ("verified", "attempts") if totals[agent, "attempts"] else ("sound", "calls")
        return Heat(
            agent=agent,
            calls=totals[agent, "calls"],
            seconds=totals[agent, "micros"] / 1e6,
            tokens=totals[agent, "tokens"],
            cost=totals[agent, "nanos"] / 1e9,
            success=totals[agent, good] / totals[agent, tried] if totals[agent, tried] else None,
        )

    return sorted(map(row, {agent for agent, _ in totals}), key=lambda each: -each["seconds"])


def flows(runs: Iterable[Activity]) -> list[Flow]:
    counts = sum((run.flows for run in runs), collections.Counter[tuple[str, str, str]]())
    return [Flow(sender=a, receiver=b, kind=kind, count=count) for (a, b, kind), count in counts.most_common()]
