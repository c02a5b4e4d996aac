"""Three ways to lay a page out, and how well each suits its blocks."""

import itertools
from collections.abc import Sequence
from typing import Any

from nova_ray.design.tree import COLUMNS, Block, Layout, Slot

FAMILIES = {
    "grid": "one section across the top, and the others in pairs of panels",
    "split": "a wide main section, with a stressed one beside it",
    "column": "one open column, read from top to bottom",
}
BANNERS = ("hero", "stats")
LEAST_SPAN = {"cards": 12, "stats": 6, "table": 8, "chart": 8, "hero": 12}
STRESSED = ("hero", "stats", "goals", "steps", "list")


def arrange(family: Any, blocks: Sequence[Block], lead: int) -> Layout:
    """Banners that open the page stay there. The `lead` comes next."""
    top = [*itertools.takewhile(lambda at: blocks[at].kind in BANNERS, range(len(blocks) - 1))]
    rest = sorted((at for at in range(len(blocks)) if at not in top), key=lambda at: at != lead)
    spans: list[Any] = {"column": [12] * 5, "grid": [12, 6, 6, 6, 6], "split": [8, 4, 12, 8, 4]}[family][: len(rest)]
    if sum(spans) % COLUMNS:
        spans[-1] = COLUMNS
    slots = [Slot(block=at, span=12, look="bold" if family == "grid" and not at else "boxed") for at in top]
    for at, span in zip(rest, spans, strict=True):
        is_stressed = span == 4 and blocks[at].kind in STRESSED
        is_open = family == "column" or blocks[at].kind == "cards"
        slots.append(Slot(block=at, span=span, look="bold" if is_stressed else "open" if is_open else "boxed"))
    return Layout(name=family, slots=slots)


def fit(layout: Layout, blocks: Sequence[Block]) -> float:
    """At most 0. A wide block is cramped in a narrow slot, and a narrow one is lost in a wide slot."""
    return -sum(abs(slot.span - LEAST_SPAN.get(blocks[slot.block].kind, 5)) for slot in layout.slots) / COLUMNS
