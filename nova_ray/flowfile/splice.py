"""Changes YAML text in place, so that whatever a change does not touch stays byte for byte."""

import difflib
import io
import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

Edit = tuple[int, int, str]


@dataclass
class Node:
    start: int
    end: int
    value: str = ""
    is_block: bool = False
    parts: list["Node"] = field(default_factory=list)
    """A list's items, or a mapping's keys and values in turn. An alias has none."""


def is_same(one: Any, other: Any) -> bool:
    """As JSON has it: keys are text, 1 is 1.0, and neither is true."""
    return _canonical(one) == _canonical(other)


def _canonical(value: Any) -> str:
    whole = json.loads(json.dumps(value), parse_float=lambda n: int(f) if (f := float(n)).is_integer() else f)
    return json.dumps(whole, sort_keys=True)


def spliced(text: str, old: Any, new: Any) -> str:
    """`text` reads as `old`. Where it has anchors, this may have to be repeated until it reads as `new`."""
    stream = YAML(typ="safe", pure=True).parse(text := text.removesuffix("\n") + "\n")
    top = _read(next(event for event in stream if isinstance(event, events.NodeEvent)), stream, text)
    if (edits := Splicer(text).within(top, old, new)) is None:
        edits = [(top.start, top.end, written(new))]
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        text = text[:start] + replacement + text[end:]
    return text


def _read(event: Any, stream: Iterator[Any], text: str) -> Node:
    start, end = event.start_mark.index, event.end_mark.index
    if not isinstance(event, events.CollectionStartEvent):
        return Node(start, start + len(text[start:end].rstrip()), getattr(event, "value", ""))
    node = Node(start, end, is_block=not event.flow_style)
    while not isinstance(event := next(stream), events.CollectionEndEvent):
        node.parts.append(_read(event, stream, text))
    node.end = node.parts[-1].end if node.is_block else event.end_mark.index  # a block's mark is past the comments
    return node


class Splicer:
    def __init__(self, text: str) -> None:
        self._text = text

    def within(self, node: Node, old: Any, new: Any) -> list[Edit] | None:
        """None if the node has to be written anew as a whole."""
        if is_same(old, new):
            return []
        if node.parts and new and type(old) is type(new):
            return self._mapping(node, old, new) if isinstance(new, dict) else self._list(node, old, new)
        return None

    def _mapping(self, node: Node, old: dict[Any, Any], new: dict[Any, Any]) -> list[Edit] | None:
        old, new = (json.loads(json.dumps(each)) for each in (old, new))
        pairs, edits = list(zip(node.parts[::2], node.parts[1::2], strict=True)), list[Edit]()
        renamed = {was: now for was, now in zip(old, new, strict=False) if was not in new and now not in old}
        inherited = old.keys() - {key.value for key, _ in pairs}  # through `<<`
        gone = []
        for key, value in pairs:
            if key.value not in old:
                gone += [(key, value)] * bool(inherited - new.keys())
            elif (name := renamed.get(key.value, key.value)) not in new:
                gone.append((key, value))
            else:
                edits += [(key.start, key.end, written(name, inline=True))] * (name != key.value)
                edits += self._entry(node, key.end, value, old[key.value], new[name], ":")
        own = {renamed.get(key.value, key.value) for key, _ in pairs}
        added = {
            name: new[name] for name in new if name not in own and not (name in old and is_same(old[name], new[name]))
        }
        if (gone or added) and not node.is_block:
            return None
        if len(gone) == len(pairs) or any(self._before(key.start).strip() for key, _ in gone):
            return None
        edits += [self._removal(key.start, value.end) for key, value in gone]
        return edits + ([self._insertion(self._line_end(node.end), pairs[0][0].start, added)] if added else [])

    def _list(self, node: Node, old: list[Any], new: list[Any]) -> list[Edit] | None:
        dashes = [self._text.rfind("-", 0, item.start + (item.start == item.end)) for item in node.parts]
        if len(old) != len(new) and not node.is_block:
            return None
        if node.is_block and any(self._before(dash).strip() for dash in dashes):
            return None
        matcher, edits = difflib.SequenceMatcher(None, [*map(_canonical, old)], [*map(_canonical, new)]), list[Edit]()
        for _, start, end, first, last in matcher.get_opcodes() if node.is_block else [("", 0, len(old), 0, len(new))]:
            for at, value in zip(range(start, end), new[first:last], strict=False):
                edits += self._entry(node, dashes[at] + 1, node.parts[at], old[at], value, "")
            edits += [self._removal(dashes[at], node.parts[at].end) for at in range(start + last - first, end)]
            if added := new[first + end - start : last]:
                place = self._line_end(node.parts[end - 1].end) if end else dashes[0] - len(self._before(dashes[0]))
                edits.append(self._insertion(place, dashes[0], added))
        return edits

    def _entry(self, parent: Node, after: int, node: Node, old: Any, new: Any, colon: str) -> list[Edit]:
        """`after` is where its key or its dash ends."""
        if (edits := self.within(node, old, new)) is not None:
            return edits
        if not parent.is_block:
            return [(node.start, node.end, " " * (node.start == node.end) + written(new, inline=True))]
        stays_inline = bool(node.parts) and not node.is_block
        entry = (
            written(new, inline=True) if stays_inline else written({"k": new} if colon else [new]).removeprefix("k")[1:]
        )
        indent = " " * len(self._before(parent.parts[0].start if colon else after - 1))
        first, _, rest = (" " * stays_inline + entry).partition("\n")
        end = max(node.end, after + len(colon))
        if not rest:
            return [(after, end, colon + first)]
        remark = self._text[end : self._line_end(end) - 1]  # it would become a part of the last line's text
        return [(after, end + len(remark), f"{colon}{first}{remark}\n{textwrap.indent(rest, indent)}")]

    def _removal(self, start: int, end: int) -> Edit:
        return start - len(self._before(start)), self._line_end(end), ""

    def _insertion(self, place: int, sibling: int, value: Any) -> Edit:
        return place, place, textwrap.indent(written(value), " " * len(self._before(sibling))) + "\n"

    def _before(self, place: int) -> str:
        """On its line."""
        return self._text[self._text.rfind("\n", 0, place) + 1 : place]

    def _line_end(self, place: int) -> int:
        return self._text.index("\n", place) + 1


class Explicit(RoundTripRepresenter):
    """Writes `null`, where an empty value would not read back."""


Explicit.add_representer(type(None), SafeRepresenter.represent_none)


def written(value: Any, *, inline: bool = False) -> str:
    yaml = YAML()
    yaml.width = 10**7
    yaml.Representer = Explicit
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_styled({"k": value} if inline else value, inline), text := io.StringIO())
    return text.getvalue()[len("{k: ") : -len("}\n")] if inline else textwrap.dedent(text.getvalue()).removesuffix("\n")


def _styled(value: Any, inline: bool) -> Any:
    if isinstance(value, str) and not value.isprintable():
        lines = value.removesuffix("\n").split("\n")
        is_tidy = lines[0][:1].strip() and lines[-1] and all(s.isprintable() and s == s.rstrip() for s in lines)
        return LiteralScalarString(value) if is_tidy and not inline else DoubleQuotedScalarString(value)
    if isinstance(value, str) and value.startswith((":", "?")):  # which ruamel leaves bare, and cannot read
        return DoubleQuotedScalarString(value)
    if isinstance(value, dict):
        made: Any = CommentedMap({_styled(key, True): _styled(item, inline) for key, item in value.items()})
    elif isinstance(value, list):
        made = CommentedSeq(_styled(item, True) for item in value)
        inline |= not any(isinstance(item, list | dict) for item in value)
    else:
        return value
    if inline:
        made.fa.set_flow_style()
    return made
