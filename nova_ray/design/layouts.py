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
ASIDES = ("form", "toggles", "questions")
LEAST_SPAN = {"cards": 12, "stats": 6, "table": 8, "chart": 8, "hero": 12}
STRESSED = ("hero", "stats", "goals", "steps", "list")


def leads(blocks: Sequence[Block]) -> dict[str, int]:
    """The blocks that a page may lead with, by title."""
    found = {block.title: at for at, block in enumerate(blocks) if block.kind not in (*BANNERS, *ASIDES)}
    return found or {blocks[-1].title: len(blocks) - 1}


def arrange(family: Any, blocks: Sequence[Block], lead: int) -> Layout:
    """Banners that open the page stay there. The `lead` comes next."""

    def slot(at: int, span: Any) -> Slot:
        kind = blocks[at].kind
        is_stressed = kind in STRESSED and (span == 4 or (family == "grid" and at == 0 and kind in BANNERS))
        is_open = kind != "hero" and (family == "column" or kind == "cards")
        return Slot(block=at, span=span, look="bold" if is_stressed else "open" if is_open else "boxed")

    top = [*itertools.takewhile(lambda at: blocks[at].kind in BANNERS, range(len(blocks) - 1))]
    rest = sorted(range(len(top), len(blocks)), key=lambda at: at != lead)
    narrow = [at for at in rest if blocks[at].kind not in LEAST_SPAN]
    pair, spans = list[int](), (6, 6) if family == "grid" else (8, 4)
    if family == "grid":
        pair = [at for at in rest if blocks[at].kind != "cards"][-2:]
    elif family == "split" and narrow:
        pair = [*[at for at in rest if at != narrow[0] and blocks[at].kind != "cards"][:1], narrow[0]]
    slots = [slot(at, COLUMNS) for at in top]
    for at in rest:
        if at not in pair or len(pair) < 2:
            slots.append(slot(at, COLUMNS))
        elif at == min(pair, key=rest.index):
            slots += map(slot, pair, spans)
    return Layout(name=family, slots=slots)


def fit(layout: Layout, blocks: Sequence[Block]) -> float:
    """At most 0. A wide block is cramped in a narrow slot, and a narrow one is lost in a wide slot."""
    return -sum(abs(slot.span - LEAST_SPAN.get(blocks[slot.block].kind, 5)) for slot in layout.slots) / COLUMNS
