"""Boxes and text, placed relative to their parent. Colours are names of tokens."""

import math
import unicodedata
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Literal

Align = Literal["left", "center", "right"]
ASCII_EMS = {"iljI.,:;'!| ": 0.3, "ftr()[]-/": 0.42, "mw": 0.9, "MW@%": 1.0, "0123456789#$&+<=>~": 0.66}


@dataclass(frozen=True)
class Font:
    family: str
    size: int
    weight: int
    monospaced: bool = False

    @property
    def leading(self) -> int:
        return round(self.size * (1.45 if self.size < 24 else 1.25))

    def width(self, text: str) -> int:
        """A generous estimate, since the fonts are not at hand."""
        ems = sum(max(_ems(char), 0.6 * self.monospaced) for char in text)
        return math.ceil(ems * self.size * (1 + max(self.weight - 400, 0) / 5000))

    def wrap(self, text: str, width: int, most: int) -> tuple[str, ...]:
        """At most `most` lines. An ellipsis stands for what is left out."""
        lines: list[str] = []
        while self.width(text) > width:
            if len(lines) == most - 1:
                return (*lines, self._head(text, width - self.width("…")).rstrip() + "…")
            head = self._head(text, width)
            line = text[: len(head) + 1].rpartition(" ")[0] or head
            lines.append(line)
            text = text[len(line) :].lstrip()
        return (*lines, text)

    def _head(self, text: str, width: int) -> str:
        return text[: bisect(range(1, len(text) + 1), width, key=lambda end: self.width(text[:end]))]


@cache
def _ems(char: str) -> float:
    base, category = unicodedata.normalize("NFD", char)[0], unicodedata.category(char)
    if base.isascii():
        return next((ems for chars, ems in ASCII_EMS.items() if base in chars), 0.75 if base.isupper() else 0.6)
    if category in ("Mn", "Me", "Cf"):
        return 0
    if category == "So":  # emoji
        return 1.3
    return 0.75 if category == "Ll" else 1.05


@dataclass(frozen=True)
class Text:
    text: str
    lines: tuple[str, ...]
    font: Font
    fill: str
    align: Align
    width: int
    x: int = 0
    y: int = 0

    @property
    def height(self) -> int:
        return len(self.lines) * self.font.leading


@dataclass(frozen=True)
class Box:
    """A frame if it has children, or else a rectangle or an ellipse."""

    name: str
    width: int
    height: int
    children: tuple["Node", ...] = ()
    fill: str | None = None
    stroke: str | None = None
    radius: int = 0
    ellipse: bool = False
    link: str | None = None
    """The id of a page."""
    x: int = 0
    y: int = 0


Node = Box | Text


def at(node: Node, x: int, y: int) -> Node:
    return replace(node, x=x, y=y)


def column(name: str, nodes: Sequence[Node], gap: int) -> Box:
    tops = [*accumulate((node.height + gap for node in nodes), initial=0)]
    placed = tuple(at(node, node.x, top) for node, top in zip(nodes, tops, strict=False))
    return Box(name, max(node.x + node.width for node in nodes), tops[-1] - gap, placed)


def row(name: str, nodes: Sequence[Node], gap: int, align: Literal["top", "middle", "stretch"] = "middle") -> Box:
    height = max(node.height for node in nodes)
    if align == "stretch":
        nodes = [replace(node, height=height) if isinstance(node, Box) else node for node in nodes]
    lefts = [*accumulate((node.width + gap for node in nodes), initial=0)]
    tops = [(height - node.height) // 2 if align == "middle" else 0 for node in nodes]
    return Box(name, lefts[-1] - gap, height, tuple(map(at, nodes, lefts, tops)))


def padded(name: str, node: Node, x: int, y: int, fill: str | None, stroke: str | None = None, radius: int = 0) -> Box:
    return Box(name, node.width + 2 * x, node.height + 2 * y, (at(node, x, y),), fill, stroke, radius)


def share(width: int, count: int, gap: int) -> int:
    return (width - gap * (count - 1)) // count
