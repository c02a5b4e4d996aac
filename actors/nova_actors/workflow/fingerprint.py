"""Hashes of a workflow's code, part by part, so that a resume can say what has changed."""

import hashlib
import re
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from nova_actors.workflow.graph import Workflow

PYTHON = "Python version"


def fingerprint(flow: Workflow[Any], prefix: str = "") -> dict[str, str]:
    parts: dict[str, object] = {
        f"{prefix}state fields": [
            (name, _type_name(field.annotation)) for name, field in flow.state.model_fields.items()
        ],
        f"{prefix}edges": [(e.source, e.target, e.otherwise, e.max_visits, *_code(e.when, set())) for e in flow.edges],
    }
    found = {PYTHON: "{}.{}".format(*sys.version_info)}
    for name, step in flow.steps.items():
        functions = step.function, step.each, step.nest and step.nest.input
        parts[f"step {prefix}{name}"] = [fact for function in functions for fact in _code(function, set())]
        found |= fingerprint(step.nest.flow, f"{prefix}{name}/") if step.nest else {}
    return found | {part: hashlib.sha256(ascii(facts).encode()).hexdigest()[:8] for part, facts in parts.items()}


def describe_changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    if before.get(PYTHON, now[PYTHON]) != now[PYTHON]:
        return [f"Python went from {before[PYTHON]} to {now[PYTHON]}, so the code cannot be compared"]
    return [
        f"{part} {'added' if part not in before else 'removed' if part not in now else 'changed'}"
        for part in before | now
        if before and before.get(part) != now.get(part)
    ]


def _type_name(annotation: Any) -> str:
    return re.sub(r"\w+\.", "", str(annotation))  # a script's module has another name when a command loads it


def _code(thing: object, seen: set[int]) -> Iterator[object]:
    """What a function does, with the constants and the functions of its own module that it uses."""
    if isinstance(thing, str | bytes | int | float):
        yield thing
    elif isinstance(thing, tuple | frozenset):
        for item in thing if isinstance(thing, tuple) else sorted(thing, key=repr):
            yield from _code(item, seen)
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names
        yield from _code(thing.co_consts, seen)
    elif isinstance(thing, FunctionType) and id(thing) not in seen:
        seen.add(id(thing))
        yield from _code((thing.__code__, thing.__defaults__), seen)
        used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        for value in used + [cell.cell_contents for cell in thing.__closure__ or () if cell != CellType()]:
            if not isinstance(value, FunctionType) or value.__module__ == thing.__module__:
                yield from _code(value, seen)


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [name for name in (*code.co_names, *inner) if not name.startswith("__")]
