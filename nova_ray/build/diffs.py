"""Reads a unified diff as search/replace pairs. Models get its line numbers wrong, so those are ignored."""

import re
from collections.abc import Iterator


def hunks(lines: list[str], path: str | None) -> Iterator[tuple[str | None, list[str], list[str]]]:
    """For each hunk that changes something: its file, the lines before, and the lines after."""
    before: list[str] = []
    after: list[str] = []
    for line, following in zip([*lines, "@@"], [*lines[1:], "", ""], strict=False):
        header = line.startswith(("+++ ", "diff --git", "index ")) or (line[:4], following[:4]) == ("--- ", "+++ ")
        if header or line.startswith("@@"):
            if before != after:
                yield path, before, after
            before, after = [], []
            if line.startswith("+++ "):
                path = re.sub(r"^b/|\t.*", "", line[4:].strip())
        elif not line.startswith("\\"):
            before += [] if line.startswith("+") else [line[1:]]
            after += [] if line.startswith("-") else [line[1:]]
