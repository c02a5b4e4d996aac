"""Calls with literal arguments, as tests and documentation write them; and more of the same kind."""

import ast
import contextlib
import random
import re
from collections.abc import Iterator
from typing import Any

# Between a call and its result: a new line after >>>, an arrow, a comparison or a few words.
LEADS_TO = re.compile(r"[ \t]*(?:#[ \t]*)?(?:={1,3}>?|-+>|➞|→|(?:should )?returns?\b:?)[ \t]*(.+)")
NEXT_LINE = re.compile(r"[ \t]*\n[ \t]*(.+)")
INPUT_OUTPUT = re.compile(r"Input: *(.+)\n\s*Output: *(.+)")
NAMED = re.compile(r"(?:^|(?<=,)) *\w+ = ")
MAX_CALL_CHARS = 600
UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def calls_in(text: str, name: str) -> Iterator[tuple[tuple[Any, ...], int, int]]:
    """The arguments of each call, and where it starts and ends."""
    for found in re.finditer(rf"\b{re.escape(name)}\(", text):
        for closing in re.finditer(r"\)", text[found.end() : found.end() + MAX_CALL_CHARS]):
            with contextlib.suppress(*UNREADABLE):
                end = found.end() + closing.end()
                yield tuple(ast.literal_eval(f"[{text[found.end() : end - 1]}]")), found.start(), end
                break


def documented(docstring: str, name: str) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The arguments and result of each example that states both as plain values."""
    docstring = INPUT_OUTPUT.sub(lambda found: f"{name}({NAMED.sub('', found[1])}) => {found[2]}", docstring)
    for args, start, end in calls_in(docstring, name):
        is_doctest = docstring[:start].rstrip(" ").endswith(">>>")
        if said := LEADS_TO.match(docstring, end) or (is_doctest and NEXT_LINE.match(docstring, end)):
            text = said[1].strip().rstrip(".,;")
            with contextlib.suppress(*UNREADABLE):
                yield args, ast.literal_eval(text.capitalize() if text in ("true", "false") else text)


def more_like(samples: list[tuple[Any, ...]], count: int) -> list[tuple[Any, ...]]:
    """Arguments made of the samples' own parts, so that most are as valid as those. The same on every call."""
    chance = random.Random(0)

    def vary(value: Any, kin: list[Any]) -> Any:
        kin = [other for other in kin if type(other) is type(value)]
        if type(value) in (int, float):
            moved = chance.choice(kin) + chance.randint(-3, 6)
            return abs(moved) if min(kin) >= 0 else moved
        if isinstance(value, str | list | tuple):
            spaced = isinstance(value, str) and " " in value.strip()
            parts = value.split(" ") if spaced and isinstance(value, str) else list(value)
            pool = parts if spaced else [part for other in kin for part in other]
            if not pool:
                return value
            drawn = [chance.choice(pool) for _ in range(max(len(parts) + chance.randint(-1, 2), 1))]
            mixed = [new if at >= len(parts) or chance.random() < 0.4 else parts[at] for at, new in enumerate(drawn)]
            if isinstance(value, str):
                return (" " * spaced).join(mixed)
            mixed = [vary(part, pool) if chance.random() < 0.3 else part for part in mixed]
            return mixed if isinstance(value, list) else (*mixed, *value[len(mixed) :])[: len(value)]
        return value

    return [
        tuple(vary(arg, [other[at] for other in samples if at < len(other)]) for at, arg in enumerate(sample))
        for sample in chance.choices(samples, k=count if samples else 0)
    ]
