"""Each kind of block, drawn to a given width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, assert_never

from nova_ray.design import tree
from nova_ray.design.formats.scene.shapes import Align, Box, Font, Node, Text, at, column, padded, row, share
from nova_ray.design.tokens import FONTS, Tokens

T = TypeVar("T")
GAP = 12
HINTS = {"email": "name@example.com", "tel": "000 000 0000", "number": "0", "date": "YYYY-MM-DD", "time": "HH:MM"}


@dataclass(frozen=True)
class Pen:
    """The tokens, and which colour plays which part on one ground."""

    tokens: Tokens
    ink: str = "ink"
    muted: str = "muted"
    accent: str = "accent"
    on_accent: str = "on_accent"
    inset: str = "soft"
    line: str = "line"
    edge: str = "edge"

    def on_bold(self) -> "Pen":
        light = "on_accent"
        return Pen(self.tokens, light, light, light, on_accent="accent", inset="deep", line="vivid", edge=light)

    def font(self, size: str, strong: bool = False) -> Font:
        tokens = self.tokens
        if size in ("small", "body"):
            return Font(tokens.body_font, tokens.sizes[size], 600 if strong else 400)
        monospaced = tokens.heading_font == FONTS["mono"][0]
        return Font(tokens.heading_font, tokens.sizes[size], tokens.heading_weight, monospaced)

    def text(
        self,
        text: str,
        width: int,
        size: str = "body",
        *,
        fill: str | None = None,
        strong: bool = False,
        lines: int = 4,
        align: Align = "left",
    ) -> Text:
        font = self.font(size, strong)
        return Text(text, font.wrap(text, width, lines), font, fill or self.ink, align, width)

    def label(
        self, text: str, most: int, size: str = "body", *, fill: str | None = None, align: Align = "left"
    ) -> Text:
        """One strong line, no wider than it needs."""
        width = min(most, self.font(size, strong=True).width(text) + 1)
        return self.text(text, width, size, fill=fill, strong=True, lines=1, align=align)

    def note(self, text: str, width: int, align: Align = "left", lines: int = 8) -> Text:
        return self.text(text, width, "small", fill=self.muted, align=align, lines=lines)

    def button(self, text: str, most: int) -> Box:
        label = self.label(text, most - 40, fill=self.on_accent, align="center")
        return padded("Button", label, 20, 10, self.accent, radius=self.tokens.radius)

    def ruled(self, name: str, nodes: Sequence[Node], width: int) -> Box:
        rule = Box("Rule", width, 1, fill=self.line)
        return column(name, [each for node in nodes for each in (rule, node)][1:], GAP)


def draw(pen: Pen, block: tree.Block, width: int, next_page: str) -> Box:
    if isinstance(block, tree.Hero):
        width = min(width, 760)
        title = pen.text(block.title, width, "display" if width > 500 else "title", lines=6)
        text = pen.text(block.text, width, fill=pen.muted, lines=8)
        return column("Content", [title, text, replace(pen.button(block.action, width), link=next_page)], 20)
    body = _body(pen, block, width) if block.items else _empty(pen, width)
    parts: list[Node] = [pen.text(block.title, width, "heading"), body]
    if isinstance(block, tree.Form):
        parts.append(pen.button(block.action, width))
    return column("Content", parts, 16)


def _body(
    pen: Pen, block: tree.Stats | tree.Chart | tree.Goals | tree.Items | tree.Table | tree.Form, width: int
) -> Box:
    match block:
        case tree.Stats():
            return _grid(pen, _stat, block.items, width, 170)
        case tree.Chart():
            return _chart(pen, block, width)
        case tree.Goals():
            return column("Items", [_goal(pen, goal, width) for goal in block.items], 16)
        case tree.Items(kind="cards"):
            return _grid(pen, _card, block.items, width, 220)
        case tree.Items():
            items = [_item(pen, block.kind, number, item, width) for number, item in enumerate(block.items, 1)]
            return pen.ruled("Items", items, width)
        case tree.Table():
            return _table(pen, block, width)
        case tree.Form():
            return _grid(pen, _field, block.items, width, 340)
        case _:
            assert_never(block)


def _empty(pen: Pen, width: int) -> Box:
    ring = Box("Ring", 32, 32, stroke=pen.edge, ellipse=True, x=(width - 32) // 2)
    notice = column("Notice", [ring, pen.note("Nothing here yet", width, "center")], 8)
    return padded("Empty", notice, 0, 28, None, pen.line, pen.tokens.radius // 2)


def _grid(pen: Pen, cell: Callable[[Pen, T, int], Box], items: Sequence[T], width: int, least: int) -> Box:
    rows = math.ceil(len(items) / max(1, width // least))
    across = math.ceil(len(items) / rows)  # four in room for three make two and two
    cells = [cell(pen, item, share(width, across, 16)) for item in items]
    return column("Items", [row("Row", cells[n : n + across], 16, "stretch") for n in range(0, len(cells), across)], 16)


def _stat(pen: Pen, stat: tree.Stat, width: int) -> Box:
    width -= 32
    size = "title" if pen.font("title").width(stat.value) <= width else "heading"
    figure = column("Figure", [pen.note(stat.label, width), pen.text(stat.value, width, size)], 4)
    return padded(stat.label, figure, 16, 14, pen.inset, radius=pen.tokens.radius // 2)


def _chart(pen: Pen, chart: tree.Chart, width: int) -> Box:
    top = max(point.value for point in chart.items) or 1
    each = share(width, len(chart.items), 4)
    words = [word for point in chart.items for word in (*point.label.split(), _figure(point.value))]
    upright = max(map(pen.font("small").width, words)) <= each
    bars = []
    for point in chart.items:
        part, figure = point.value / top, _figure(point.value)
        if upright:
            thick, tall = min(56, each * 3 // 4), max(2, round(150 * part))
            bar = Box("Bar", thick, tall, fill=pen.accent, radius=pen.tokens.radius // 4, x=(each - thick) // 2)
            value, label = pen.note(figure, each, "center", 1), pen.note(point.label, each, "center", 3)
            stack = column(point.label, [value, bar, label], 6)
            lowered = tuple(at(node, node.x, node.y + 150 - tall) for node in stack.children)
            bars.append(replace(stack, children=lowered, height=stack.height + 150 - tall))
        else:
            label, value = pen.note(point.label, width // 3, lines=2), pen.note(figure, 56, lines=1)
            long = max(2, round((width - label.width - value.width - 16) * part))
            bar = Box("Bar", long, 20, fill=pen.accent, radius=pen.tokens.radius // 4)
            bars.append(row(point.label, [label, bar, value], 8))
    plot = row("Bars", bars, 4, "top") if upright else column("Bars", bars, 8)
    return column("Chart", [pen.note(chart.unit, width), plot], 8) if chart.unit else plot


def _figure(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 10_000):
            return _figure(round(value / size, 1)) + suffix
    return f"{value:,.0f}" if value >= 1000 else f"{round(value, 3):.4g}"


def _goal(pen: Pen, goal: tree.Goal, width: int) -> Box:
    words = row("Label", [pen.text(goal.label, width - 56), pen.note(f"{goal.percent}%", 48, "right")], 8)
    done = (Box("Done", width * goal.percent // 100, 10, fill=pen.accent, radius=5),) if goal.percent else ()
    return column(goal.label, [words, Box("Track", width, 10, done, pen.line, radius=5)], 6)


def _card(pen: Pen, item: tree.Item, width: int) -> Box:
    width, radius = width - 2 * GAP, pen.tokens.radius
    picture = Box("Picture", width, 88, fill=pen.inset, radius=radius // 3)
    parts: list[Node] = [picture, pen.text(item.title, width, strong=True), pen.note(item.detail, width)]
    tag = [_tag(pen, item.tag, width)] if item.tag else []
    return padded(item.title, column("Card", parts + tag, 8), GAP, GAP, None, pen.line, radius * 2 // 3)


def _tag(pen: Pen, text: str, most: int) -> Box:
    label = pen.label(text, most - 16, "small", fill=pen.accent, align="center")
    return padded("Tag", label, 8, 2, pen.inset, radius=pen.tokens.radius)


def _item(pen: Pen, kind: str, number: int, item: tree.Item, width: int) -> Box:
    before: list[Node] = []
    after: list[Node] = []
    if kind == "list":
        before = [Box("Icon", 32, 32, fill=pen.inset, radius=pen.tokens.radius // 2)]
    elif kind == "steps":
        digits = pen.text(str(number), 32, "small", fill=pen.on_accent, strong=True, align="center")
        disc = Box("Disc", 32, 32, fill=pen.accent, ellipse=True)
        before = [Box("Number", 32, 32, (disc, at(digits, 0, (32 - digits.height) // 2)))]
    elif kind == "toggles":
        on = number % 2
        knob = Box("Knob", 16, 16, fill=pen.on_accent if on else pen.edge, ellipse=True, x=4 + 20 * on, y=4)
        after = [Box("Switch", 44, 24, (knob,), pen.accent if on else None, None if on else pen.edge, 12)]
    else:
        strokes = (Box("Across", 14, 2, fill=pen.ink, y=6), Box("Down", 2, 14, fill=pen.ink, x=6))
        after = [Box("Fold", 14, 14, strokes[:1] if number == 1 else strokes)]
    tag_beside = width > 420
    if item.tag and tag_beside:
        after.insert(0, _tag(pen, item.tag, width // 3))
    room = width - sum(node.width + GAP for node in before + after)
    words: list[Node] = [pen.text(item.title, room, strong=True)]
    if kind != "questions" or number == 1:
        words.append(pen.note(item.detail, room))
    if item.tag and not tag_beside:
        words.append(_tag(pen, item.tag, room))
    return row(item.title, [*before, column("Words", words, 4), *after], GAP)


def _table(pen: Pen, table: tree.Table, width: int) -> Box:
    each = share(width, len(table.columns), 8)
    head = [pen.text(name, each, "small", fill=pen.muted, strong=True) for name in table.columns]
    size = "body" if each > 130 else "small"
    rows = [row("Row", [pen.text(cell, each, size) for cell in cells], 8, "top") for cells in table.items]
    return pen.ruled("Table", [row("Head", head, 8, "top"), *rows], width)


def _field(pen: Pen, entry: tree.Entry, width: int) -> Box:
    hint = (at(pen.note(HINTS[entry.input], width - 24), 12, 11),) if entry.input in HINTS else ()
    box = Box("Input", width, 96 if entry.input == "long" else 42, hint, None, pen.edge, pen.tokens.radius // 2)
    return column(entry.label, [pen.text(entry.label, width, "small", strong=True), box], 6)
