"""The picked variants as Figma's REST API would return them (`GetFileResponse`), with prototype links."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from nova_ray.design.formats import scene
from nova_ray.design.formats.scene.shapes import Box, Node, Text
from nova_ray.design.tokens import tokens_of
from nova_ray.design.tree import Design

Json = dict[str, Any]
GUTTER = 160


def files(design: Design) -> dict[str, str]:
    tokens = tokens_of(design.look)
    frames = []
    for number, page in enumerate(design.pages):
        others = {each.id: f"{n}:0" for n, each in enumerate(design.pages, 1) if each.id != page.id}
        writer = _Writer(tokens.colours, others, map(f"{number + 1}:{{}}".format, count()))
        frames.append(writer.node(scene.screen(design, page, page.layout, tokens), number * (scene.WIDTH + GUTTER), 0))
    # One canvas holds every frame, because a prototype's links cannot leave their canvas.
    canvas = _layer("0:1", "Pages", "CANVAS") | {
        "backgroundColor": _rgba(tokens.colours["line"]),
        "prototypeStartNodeID": frames[0]["id"],
        "flowStartingPoints": [{"nodeId": frames[0]["id"], "name": design.name}],
        "prototypeDevice": {"type": "NONE", "rotation": "NONE"},
        "children": frames,
    }
    file = {
        "name": design.name,
        "role": "owner",
        "lastModified": "1970-01-01T00:00:00Z",  # the same tree gives the same bytes
        "editorType": "figma",
        "version": "1",
        "schemaVersion": 0,
        "components": {},
        "componentSets": {},
        "styles": {},
        "document": _layer("0:0", "Document", "DOCUMENT") | {"children": [canvas]},
    }
    return {"file.json": json.dumps(file, ensure_ascii=False, separators=(",", ":")) + "\n"}


@dataclass(frozen=True)
class _Writer:
    colours: dict[str, str]
    destinations: dict[str, str]
    """The frames of the other pages: a frame cannot navigate to itself."""
    ids: Iterator[str]

    def node(self, node: Node, x: int, y: int) -> Json:
        x, y = x + node.x, y + node.y
        bounds = {"x": x, "y": y, "width": node.width, "height": node.height}
        common = {
            "blendMode": "PASS_THROUGH",
            "absoluteBoundingBox": bounds,
            "absoluteRenderBounds": bounds,
            "constraints": {"vertical": "TOP", "horizontal": "LEFT"},
            "fills": self._paints(node.fill),
            "effects": [],
        }
        return (self._text(node) if isinstance(node, Text) else self._box(node, x, y)) | common

    def _text(self, text: Text) -> Json:
        return _layer(next(self.ids), text.text, "TEXT") | {
            "characters": text.text,
            "style": {
                "fontFamily": text.font.family,
                "fontWeight": text.font.weight,
                "fontSize": text.font.size,
                "lineHeightPx": text.font.leading,
                "lineHeightUnit": "PIXELS",
                "textAlignHorizontal": text.align.upper(),
                "textAlignVertical": "TOP",
                "textAutoResize": "HEIGHT",
                "textTruncation": "ENDING",
                "maxLines": len(text.lines),
            },
            "characterStyleOverrides": [],
            "styleOverrideTable": {},
            "lineTypes": ["NONE"],
            "lineIndentations": [0],
        }

    def _box(self, box: Box, x: int, y: int) -> Json:
        kind = "FRAME" if box.children else "ELLIPSE" if box.ellipse else "RECTANGLE"
        layer = _layer(next(self.ids), box.name, kind)
        if box.stroke:
            layer |= {"strokes": self._paints(box.stroke), "strokeWeight": 1, "strokeAlign": "INSIDE"}
        if box.radius:
            layer["cornerRadius"] = box.radius
        if box.ellipse:
            layer["arcData"] = {"startingAngle": 0, "endingAngle": math.tau, "innerRadius": 0}
        if box.link and (destination := self.destinations.get(box.link)):
            action = {"type": "NODE", "destinationId": destination, "navigation": "NAVIGATE", "transition": None}
            layer["interactions"] = [{"trigger": {"type": "ON_CLICK"}, "actions": [action]}]
        if box.children:
            layer |= {"clipsContent": False, "children": [self.node(child, x, y) for child in box.children]}
        return layer

    def _paints(self, colour: str | None) -> list[Json]:
        return [{"type": "SOLID", "blendMode": "NORMAL", "color": _rgba(self.colours[colour])}] if colour else []


def _layer(id: str, name: str, kind: str) -> Json:
    return {"id": id, "name": name, "type": kind, "scrollBehavior": "SCROLLS"}


def _rgba(colour: str) -> Json:
    return {name: round(byte / 255, 4) for name, byte in zip("rgba", bytes.fromhex(colour[1:] + "ff"), strict=True)}
