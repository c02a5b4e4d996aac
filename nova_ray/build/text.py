"""Fits text from a repository into a prompt."""

import re

from nova_actors.redaction import redact
from nova_ray.codemap.tree import printable


def safe(text: str) -> str:
    return printable(redact(text))


def size(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) + 2 for text in texts)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def shorten(text: str, most: int) -> str:
    text = redact(text)
    return text if len(text) <= most else f"{text[: most // 2]}\n...\n{text[len(text) - most // 2 :]}"


def first_lines(text: str, most: int) -> str:
    return text if len(text) <= most else text[: max(most, 0)].rpartition("\n")[0]


def sections(parts: dict[str, str]) -> str:
    """Each part that is not empty, under its heading."""
    return safe("\n\n".join(f"# {heading}\n{text}" for heading, text in parts.items() if text))


def bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
