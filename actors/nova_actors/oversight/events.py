"""A run's records as the audit trail has them: who did what, and how much it matters."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from nova_actors.journal.records import Json, Record
from nova_actors.redaction import redact

KINDS = ("run", "decision", "approval", "denial", "tool", "spend", "alert")
SEVERITIES = ("info", "warning", "critical")
RUNTIME = "nova"
MAX_CHARS = 500


class Event(NamedTuple):
    number: int
    """Of its record in the journal."""
    time: int
    kind: str
    severity: str
    actor: str
    what: str
    details: str = ""
    """Whatever of it a person, a model or a repository wrote."""
    tokens: int = 0
    cost: int = 0


def _safe(text: object) -> str:
    return redact(str(text))[:MAX_CHARS]


class Auditor:
    def __init__(self) -> None:
        self._number = -1
        self._calls: dict[str, Json] = {}
        self._last_call: tuple[str, str] = "", ""
        self._gates: dict[str, str] = {}

    def read(self, record: Record) -> list[Event]:
        self._number += 1
        if record.kind in ("step", "request", "files", "enter", "join", "read"):
            return []
        try:
            found = list(self._events(record.kind, record.key, json.loads(record.data)))
        except (AttributeError, LookupError, TypeError):  # a step's own note or effect, with a name like one of ours
            return []
        return [
            Event(self._number, record.time, kind, severity, actor, _safe(what), _safe(details), *spent)
            for kind, severity, actor, what, details, *spent in found
            if severity in SEVERITIES
        ]

    def _events(self, kind: str, key: str, data: Json) -> Iterator[tuple[Json, ...]]:
        step, name = key.partition(":")[0], key.rpartition(":")[2]
        match kind:
            case "start":
                changed = {part: data[part] for part in ("workflow", "model", "budget", "max_cost") if data.get(part)}
                yield "run", "info", data.get("labels", {}).get("via", "user"), "Started", json.dumps(changed)
            case "stop":
                severity = "info" if data["status"] in ("done", "waiting", "paused") else "warning"
                yield "run", severity, RUNTIME, f"Stopped: {data['status']}", data["reason"]
            case "restore":
                yield "run", "warning", "user", f"Taken back to {key}", ""
            case "erasure":
                yield "run", "warning", "user", f"A forget rewrote {len(data)} records", ""
            case "next" if data["ready"]:
                yield "decision", "info", RUNTIME, f"Next: {', '.join(key + each for each in data['ready'])}", ""
            case "retry":
                yield "decision", "warning", RUNTIME, f"Retry of {key}", data["error"]
            case "message":
                yield (
                    "decision",
                    "info",
                    data["from"] or RUNTIME,
                    f"Sent a {data['type']} to {', '.join(data['to'])}",
                    "",
                )
            case "gate":
                self._gates[key] = data["question"]
                yield "approval", "info", RUNTIME, f"Asked in {step}", data["question"]
            case "denial":
                yield (
                    "denial",
                    data.get("severity", "warning"),
                    data["agent"] or RUNTIME,
                    f"Denied in {step}",
                    data["reason"],
                )
            case "reserve":
                self._calls[key] = data
            case "settle" if key in self._calls:
                held = self._calls.pop(key)
                self._last_call, charged = (key, held["agent"] or RUNTIME), data or held
                spent = charged["input"] + charged["output"], charged["cost"] or 0
                what = f"Called {held['model']}" + ", which gave no count" * (not data)
                yield "spend", "info" if data else "warning", self._last_call[1], what, "", *spent
            case "call" if data["name"].startswith("sandbox"):  # a model's calls are in its reply, with their arguments
                yield (
                    "tool",
                    "warning" if data["error"] else "info",
                    data["agent"] or RUNTIME,
                    f"Ran {data['name']}",
                    data["error"],
                )
            case "note" if key.startswith("alert "):
                yield "alert", data["severity"], data["agent"] or RUNTIME, data["what"], data["details"]
            case "note" if key.startswith("budget of "):
                yield "alert", data["level"], RUNTIME, f"Most of the {key} is used", ""
            case "note" if key.startswith("approval "):
                yield "approval", "info" if data["approved"] else "warning", data["by"], data["what"], data["comment"]
            case "effect" if isinstance(data, dict) and "approved" in data and name.startswith("gate-"):
                said = f"{self._gates.pop(key, '')} {data['comment']}".strip()
                yield (
                    "approval",
                    "info" if data["approved"] else "warning",
                    data.get("by", "user"),
                    "Approved" if data["approved"] else "Rejected",
                    said,
                )
            case "effect" if name.startswith("model-"):
                for call in data.get("calls", ()):
                    actor = self._last_call[1] if self._last_call[0] == key else RUNTIME
                    yield "tool", "info", actor, f"Called {call['name'][:100]}", call["arguments"]
            case "effect" if name.startswith(("routing-choice", "worker-")):
                yield (
                    "decision",
                    "info",
                    RUNTIME,
                    f"Chose {'an agent' if name[0] == 'w' else 'a model'} in {step}",
                    data,
                )
