"""Greyscale SVG: a sitemap, and each variant of each page, linked to one another."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, tostring

from nova_ray.design.formats import scene
from nova_ray.design.formats.scene.shapes import Box, Node, Text
from nova_ray.design.tokens import tokens_of
from nova_ray.design.tree import Design

GREYS = {
    "page": "#f7f7f7",
    "surface": "#ffffff",
    "soft": "#e9e9e9",
    "ink": "#1f1f1f",
    "muted": "#616161",
    "accent": "#4a4a4a",
    "deep": "#666666",
    "on_accent": "#ffffff",
    "edge": "#8a8a8a",
    "line": "#d4d4d4",
    "vivid": "#858585",
}
FONT = "Inter, Helvetica, Arial, sans-serif"


def files(design: Design) -> dict[str, str]:
    tokens = tokens_of(design.look)
    tokens = replace(tokens, heading_font=FONT, body_font=FONT, heading_weight=600, radius=min(tokens.radius, 8))
    links = {page.id: f"{page.id}-{page.picked + 1}.svg" for page in design.pages}
    drawn = {"sitemap.svg": _svg(f"{design.name}: sitemap", scene.sitemap(design, tokens), links)}
    for page in design.pages:
        for number, layout in enumerate(page.variants, 1):
            title = f"{design.name}: {page.title}, variant {number} ({layout.name})"
            drawn[f"{page.id}-{number}.svg"] = _svg(title, scene.screen(design, page, layout, tokens), links)
    return drawn


def _svg(title: str, box: Box, links: dict[str, str]) -> str:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": FONT})
    root.attrib |= {"width": str(box.width), "height": str(box.height), "viewBox": f"0 0 {box.width} {box.height}"}
    _add(root, "title").text = title
    _draw(root, box, 0, 0, links)
    return tostring(root, encoding="unicode") + "\n"


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})


def _draw(parent: Element, node: Node, x: int, y: int, links: dict[str, str]) -> None:
    x, y = x + node.x, y + node.y
    if isinstance(node, Text):
        _write(parent, node, x, y)
        return
    if node.link:
        parent = _add(parent, "a", href=links[node.link], pointer_events="all")
    elif len(node.children) > 1:
        parent = _add(parent, "g")
    paint = {"fill": GREYS[node.fill] if node.fill else "none"} | (
        {"stroke": GREYS[node.stroke]} if node.stroke else {}
    )
    if node.ellipse:
        rx, ry = node.width / 2, node.height / 2
        _add(parent, "ellipse", cx=x + rx, cy=y + ry, rx=rx, ry=ry, **paint)
    elif node.fill or node.stroke or node.link:
        radius = min(node.radius, node.width // 2, node.height // 2)
        _add(parent, "rect", x=x, y=y, width=node.width, height=node.height, rx=radius, **paint)
    for child in node.children:
        _draw(parent, child, x, y, links)


def _write(parent: Element, text: Text, x: int, y: int) -> None:
    # An inner svg clips, in case the viewer's font is wider than the estimate.
    clip, font = _add(parent, "svg", x=x, y=y, width=text.width, height=text.height), text.font
    if text.lines[-1].endswith("…"):
        _add(clip, "title").text = text.text
    anchor, left = {"left": ("start", 0), "center": ("middle", "50%"), "right": ("end", "100%")}[text.align]
    lines = _add(clip, "text", font_size=font.size, font_weight=font.weight, fill=GREYS[text.fill], text_anchor=anchor)
    for number, line in enumerate(text.lines):
        _add(lines, "tspan", x=left, y=round((number + 0.5) * font.leading + 0.35 * font.size)).text = line
