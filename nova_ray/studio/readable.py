"""Journaled values as a person reads them: plain JSON of a bounded size."""

import itertools
import json
import re

from typing_extensions import TypedDict

from nova_actors.journal.records import TAG, Json
from nova_actors.journal.values import Values

MAX_CHARS, MAX_ITEMS, MAX_CALLS = 100_000, 200, 50
BOOKKEEPING = ("routing", "count", "obstacle", "swarm", "tools", "send", "receive", "worker", "budget")
EXACT_IN_JAVASCRIPT = 2**53


class Said(TypedDict):
    role: str
    text: str


class Call(TypedDict):
    key: str
    kind: str
    prompt: list[Said]
    result: Json
    tokens: int


def readable(stored: Json, values: Values) -> Json:
    match stored:
        case list() if len(stored) > MAX_ITEMS:
            ends = MAX_ITEMS // 2 - 1
            return readable([*stored[:ends], f"… {len(stored) - 2 * ends:,} more", *stored[-ends:]], values)
        case list():
            return [readable(item, values) for item in stored]
        case dict() if TAG in stored:
            return _untagged(stored[TAG], stored, values)
        case dict():
            shown = {name: readable(item, values) for name, item in itertools.islice(stored.items(), MAX_ITEMS)}
            return shown | ({"…": f"{len(stored) - MAX_ITEMS:,} more"} if len(stored) > MAX_ITEMS else {})
        case int() if abs(stored) > EXACT_IN_JAVASCRIPT:
            return str(stored)
    return stored


def _untagged(tag: str, stored: Json, values: Values) -> Json:
    match tag:
        case "json":
            return readable(json.loads(values.blobs.get(stored["of"])), values)
        case "bytes" | "blob":
            return as_text(values.decode(stored))
        case "columnar":
            return "(an array or a table)"
        case "datetime" | "timedelta":
            return str(values.decode(stored))
    return readable(stored["of"], values)


def as_text(content: bytes) -> str:
    if b"\0" in content[:MAX_CHARS]:
        return f"({len(content):,} bytes)"
    rest = f"\n… {len(content) - MAX_CHARS:,} more bytes" * (len(content) > MAX_CHARS)
    return content[:MAX_CHARS].decode(errors="replace") + rest


def conversation(calls: dict[str, Json], values: Values) -> list[Call]:
    """The first calls to a model, a person, a sandbox or a tool. The runtime's own bookkeeping is left out."""
    kinds = ((key, re.split("[-#]", key.rpartition(":")[2])[0]) for key in calls if any(calls[key].values()))
    wanted = ((key, kind) for key, kind in kinds if kind not in BOOKKEEPING)
    return [_call(key, kind, readable(calls[key], values)) for key, kind in itertools.islice(wanted, MAX_CALLS)]


def _call(key: str, kind: str, call: Json) -> Call:
    asked, result, usage = call.get("request", {}), call.get("result"), call.get("tokens") or {}
    said = [("system", asked.get("system")), ("question", asked.get("question")), ("details", asked.get("details"))]
    said += [(m["role"], m["text"]) if isinstance(m, dict) else ("", m) for m in asked.get("messages", [])]
    prompt = [Said(role=role, text=text) for role, text in [*said, ("prefill", asked.get("prefill"))] if text]
    if "messages" in asked and result and not result.get("calls"):
        result = result["text"]
    return Call(key=key, kind=kind, prompt=prompt, result=result, tokens=usage.get("input", 0) + usage.get("output", 0))
