"""A run's records as spans. One fold serves `nova trace` and the export, so a trace is whole wherever its work ran."""

import collections
import hashlib
import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from nova_actors.journal.progress import path_of
from nova_actors.journal.records import Json, Record

Kind = Literal["workflow", "step", "agent", "model", "tool", "sync"]


def trace_id(run_id: str, started: int) -> str:
    return hashlib.sha256(f"{run_id} {started}".encode()).hexdigest()[:32]


@dataclass
class Span:
    kind: Kind
    name: str
    start: int
    end: int
    """Both in microseconds since 1970."""
    key: str = ""
    id: str = ""
    parent: str = ""
    agent: str = ""
    error: str = ""
    facts: dict[str, Json] = field(default_factory=dict)
    """For a model call: `input`, `output` and `cost` as the ledger has them, and its `request` and `reply`."""


class Tracer:
    """Each stretch between a start and a stop is a span, and those after the first are its children."""

    def __init__(self, run_id: str) -> None:
        self._run_id, self.trace, self._workflow, self._root = run_id, "", "", ""
        self._leg: Span | None = None
        self._waves: dict[str, int] = {}
        self._calls: dict[str, Span] = {}
        self._answered: Span | None = None
        self._steps: dict[str, list[Span]] = collections.defaultdict(list)  # those that are open, with their calls

    def read(self, record: Record) -> list[Span]:
        """The spans that this record completes. A parent is never left out of a stretch that has ended."""
        key, time, done = record.key, record.time, list[Span]()
        if record.kind == "start":
            done = self.close("Its process ended before the run did.")
            self._workflow = json.loads(record.data).get("workflow", self._workflow)
            self.trace = self.trace or trace_id(self._run_id, time)
            self._leg = Span(
                "workflow",
                self._workflow,
                time,
                time,
                id=self._id(time) if self._root else self.trace[:16],
                parent=self._root,
            )
            self._root, self._waves = self._root or self._leg.id, {}
        if not self._leg:
            return done
        self._leg.end = time
        match record.kind:
            case "next":
                self._waves[key] = time
            case "reserve":
                held = json.loads(record.data)
                facts = {name: held[name] for name in ("input", "output", "cost")} | {"max_tokens": held["output"]}
                self._calls[key] = Span("model", held["model"], time, time, key, agent=held["agent"], facts=facts)
            case "settle" if key in self._calls:
                self._answered = self._end_call(key, time, json.loads(record.data))
            case "request" | "effect" if self._answered and self._answered.key == key:
                self._answered.facts["request" if record.kind == "request" else "reply"] = json.loads(record.data)
                self._answered.error = ""
            case "call":
                call = json.loads(record.data)
                span = Span("tool", call["name"], call["began"], time, key, agent=call["agent"], error=call["error"])
                self._steps[key.partition(":")[0]].append(span)
            case "step":
                done = self._end_step(key, time)
            case "stop":
                stop = json.loads(record.data)
                self._leg.facts["status"] = stop["status"]
                done = self.close("failed" * (stop["status"] == "failed"))
        return done

    def close(self, error: str = "") -> list[Span]:
        """End the present stretch where its last record was written."""
        if not (leg := self._leg):
            return []
        for key in list(self._calls):
            self._end_call(key, leg.end, None)
        done = list[Span]()
        while self._steps:
            done += self._end_step(max(self._steps, key=len), leg.end, error)
        self._leg, leg.error = None, error
        return [*done, leg]

    def _end_call(self, key: str, time: int, usage: Json) -> Span:
        call = self._calls.pop(key)
        call.end, call.error, call.facts = time, "no reply", call.facts | (usage or {"unconfirmed": True})
        self._steps[key.partition(":")[0]].append(call)
        return call

    def _end_step(self, key: str, time: int, error: str = "") -> list[Span]:
        assert self._leg
        calls, outer = self._steps.pop(key, []), path_of(key).removesuffix("/")
        start = self._waves.get(path_of(key), self._leg.start)
        step = Span("step", key, start, time, key, self._id(self._leg.id, key), self._leg.id, error=error)
        if outer:
            step.parent = self._id(self._leg.id, outer)
            self._steps.setdefault(outer, [])
        agents: dict[tuple[str, str], Span] = {}
        scopes = {call.key.rpartition(":")[0] for call in calls if call.kind == "model"}
        for number, call in enumerate(calls):
            call.id, call.parent = self._id(step.id, number), step.id
            if call.agent and (scope := call.key.rpartition(":")[0]) in scopes:
                fresh = Span("agent", call.agent, call.start, call.end, scope, self._id(call.id), step.id, call.agent)
                agent = agents.setdefault((scope, call.agent), fresh)
                agent.start, agent.end, call.parent = min(agent.start, call.start), max(agent.end, call.end), agent.id
        return [*calls, *agents.values(), step]

    def _id(self, *parts: object) -> str:
        return hashlib.sha256(repr((self.trace, parts)).encode()).hexdigest()[:16]


def spans_of(run_id: str, records: Iterable[Record]) -> tuple[str, list[Span]]:
    tracer = Tracer(run_id)
    spans = [span for record in records for span in tracer.read(record)] + tracer.close()
    return tracer.trace, spans


def waterfall(run_id: str, records: Iterable[Record]) -> list[dict[str, Json]]:
    """Each span before its children, with their spend added up. The time between two stretches is left out."""

    def rows(span: Span, depth: int, is_critical: bool, origin: int) -> list[dict[str, Json]]:
        waited_for, until = set[str](), span.end
        for child in sorted(children[span.id], key=lambda child: -child.end):
            if is_critical and child.end <= until:
                waited_for.add(child.id)
                until = child.start
        below = [rows(child, depth + 1, child.id in waited_for, origin) for child in children[span.id]]
        tokens = span.facts.get("input", 0) + span.facts.get("output", 0) + sum(each[0]["tokens"] for each in below)
        cost = (span.facts.get("cost") or 0) / 1e9 + sum(each[0]["cost"] for each in below)
        row: dict[str, Json] = {
            name: getattr(span, name) for name in ("id", "parent", "kind", "name", "agent", "key", "error")
        }
        row |= {"trace": trace, "depth": depth, "critical": is_critical, "tokens": tokens, "cost": cost}
        row |= {"at": (span.start - origin) / 1e6, "seconds": (span.end - span.start) / 1e6}
        return [row, *itertools.chain(*below)]

    (trace, spans), children = spans_of(run_id, records), collections.defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        children["" if span.kind == "workflow" else span.parent].append(span)
    found, elapsed = [], 0
    for leg in children[""]:
        found += rows(leg, 0, True, leg.start - elapsed)
        elapsed += leg.end - leg.start
    return found
