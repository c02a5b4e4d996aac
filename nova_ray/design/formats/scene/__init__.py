"""A design laid out at a desktop's width, for the formats that need geometry."""

from dataclasses import replace

from nova_ray.design.formats.scene.blocks import Pen, draw
from nova_ray.design.formats.scene.shapes import Align, Box, Node, at, column, padded, row, share
from nova_ray.design.tokens import Tokens
from nova_ray.design.tree import COLUMNS, Design, Layout, Page, Slot

WIDTH, LEAST_HEIGHT = 1280, 800
SIDE, TOP, MARGIN = 240, 72, 48


def screen(design: Design, page: Page, layout: Layout, tokens: Tokens) -> Box:
    pen, side = Pen(tokens), tokens.navigation == "side"
    left, top = (SIDE, 0) if side else (0, TOP)
    width = WIDTH - left - 2 * MARGIN
    heading = column("Heading", [pen.text(page.title, width, "title"), pen.text(page.purpose, width, fill="muted")], 4)
    rows = [
        row("Row", [_slot(pen, design, page, slot, width) for slot in slots], tokens.space, "stretch")
        for slots in layout.rows()
    ]
    main = at(column("Main", [heading, *rows], tokens.space), left + MARGIN, top + MARGIN)
    height = max(LEAST_HEIGHT, main.y + main.height + MARGIN)
    navigation = _side(pen, design, page, height) if side else _top(pen, design, page)
    return Box(page.title, WIDTH, height, (navigation, main), "page")


def _slot(pen: Pen, design: Design, page: Page, slot: Slot, room: int) -> Box:
    block, space, radius = page.blocks[slot.block], pen.tokens.space, pen.tokens.radius
    width = (room + space) * slot.span // COLUMNS - space
    name, following = f"{block.kind.capitalize()}: {block.title}", design.after(page).id
    if slot.look == "open":
        # Beside a panel, its title lines up with the panel's.
        box = padded(name, draw(pen, block, width, following), 0, space if slot.span < COLUMNS else 8, None)
    elif slot.look == "bold":
        box = padded(name, draw(pen.on_bold(), block, width - 2 * space, following), space, space, "accent")
    else:
        box = padded(name, draw(pen, block, width - 2 * space, following), space, space, "surface", "line")
    return replace(box, width=width, radius=radius)


def _entry(pen: Pen, page: Page, current: Page, most: int, align: Align) -> Box:
    here = page.id == current.id
    label = pen.label(page.title, most - 24, fill="accent" if here else "muted", align=align)
    return replace(padded(page.title, label, 12, 9, "soft" if here else None, radius=pen.tokens.radius), link=page.id)


def _side(pen: Pen, design: Design, page: Page, height: int) -> Box:
    width = SIDE - 32
    name = padded("Name", pen.text(design.name, width - 24, "heading"), 12, 16, None)
    entries = [replace(_entry(pen, each, page, width, "left"), width=width) for each in design.pages]
    rule = Box("Rule", 1, height, fill="line", x=SIDE - 1)
    return Box("Navigation", SIDE, height, (at(column("Pages", [name, *entries], 4), 16, 36), rule), "surface")


def _top(pen: Pen, design: Design, page: Page) -> Box:
    name = pen.label(design.name, 280, "heading")
    room = WIDTH - 2 * MARGIN - name.width - 24
    for most in (room, share(room, len(design.pages), 4)):
        entries = row("Pages", [_entry(pen, each, page, most, "center") for each in design.pages], 4)
        if entries.width <= room:
            break
    parts = (
        at(name, MARGIN, (TOP - name.height) // 2),
        at(entries, WIDTH - MARGIN - entries.width, (TOP - entries.height) // 2),
        Box("Rule", WIDTH, 1, fill="line", y=TOP - 1),
    )
    return Box("Navigation", WIDTH, TOP, parts, "surface")


def sitemap(design: Design, tokens: Tokens) -> Box:
    pen, gap, drop = Pen(tokens), 24, 28
    pages = row("Pages", [_outline(pen, page) for page in design.pages], gap, "stretch")
    width, each = max(pages.width, 480), pages.children[0].width
    words = [
        pen.text(design.name, 440, "heading", fill="on_accent", align="center"),
        pen.text(design.tagline, 440, "small", fill="on_accent", align="center"),
    ]
    root = padded("Product", column("Words", words, 4), 20, 16, "accent", radius=tokens.radius)
    left = (width - pages.width) // 2
    stems = [left + page.x + each // 2 for page in pages.children]
    lines = (
        Box("Trunk", 2, drop, fill="edge", x=width // 2),
        Box("Branch", stems[-1] - stems[0] + 2, 2, fill="edge", x=stems[0], y=drop),
        *(Box("Stem", 2, drop, fill="edge", x=x, y=drop) for x in stems),
    )
    parts = [at(root, (width - root.width) // 2, 0), Box("Lines", width, 2 * drop, lines), at(pages, left, 0)]
    return padded("Sitemap", column("Map", parts, 0), MARGIN, MARGIN, "page")


def _outline(pen: Pen, page: Page) -> Box:
    width = 208
    parts: list[Node] = [column("Words", [pen.text(page.title, width, "heading"), pen.note(page.purpose, width)], 4)]
    for block in (page.blocks[slot.block] for slot in page.layout.slots):
        words = [pen.note(block.kind.capitalize(), width), pen.text(block.title, width, "small", strong=True, lines=2)]
        parts.append(column(block.title, words, 0))
    box = padded(page.title, pen.ruled("Outline", parts, width), 16, 16, "surface", "edge", pen.tokens.radius)
    return replace(box, link=page.id)
