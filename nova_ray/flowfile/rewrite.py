"""Writes a changed document over its file, and keeps the comments, order and spelling of all that did not change."""

import codecs
import contextlib
import copy
import difflib
import io
import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import LiteralScalarString

from nova_ray.flowfile.document import parse_document


def rewritten(before: bytes, document: dict[str, Any], *, is_json: bool) -> bytes:
    encoding = json.detect_encoding(before)  # by its BOM
    text = (saved := before.decode(encoding)).replace("\r\n", "\n")
    old = parse_document(before, is_json=is_json) if before else {}
    if (document := _as_it_was(old, document)) == old:
        return before
    if is_json:
        indent = re.search(r"\n([ \t]+)", text)
        text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    else:
        text = _yaml(text, old, document)
    return codecs.encode(text.replace("\n", "\r\n") if "\r\n" in saved else text, encoding)


def _as_it_was(old: Any, new: Any) -> Any:
    """Undoes what a trip through JavaScript does: numbers are rounded, and keys become text."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = {next(iter(json.loads(json.dumps({key: 0})))): key for key in old}
        return {keys.get(key, key): _as_it_was(old.get(keys.get(key)), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return [_as_it_was(old[place] if place < len(old) else None, value) for place, value in enumerate(new)]
    return old if {type(old), type(new)} <= {int, float} and float(old) == float(new) else new


def _yaml(text: str, old: Any, new: Any) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10**6
    nested, dash = re.search(r"(?m)^\w.*:\n( +)\w", text), re.search(r"(?m)^\w.*:\n( *)- ", text)
    offset = len(dash[1]) if dash else 2
    yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)

    def dump(document: Any) -> str:
        yaml.dump(document, written := io.StringIO())
        return written.getvalue()

    tree = yaml.load(text) or CommentedMap()
    base, changed = dump(tree), dump(_merged(tree, old, new))
    # The fewer lines a form touches, the better, as long as it reads back as what was asked for.
    for form in (_patched(text, base, changed), changed):
        with contextlib.suppress(YAMLError, ValueError):
            if parse_document(form.encode(), is_json=False) == new:
                return form
    return dump(_fresh(new))


def _merged(tree: Any, old: Any, new: Any) -> Any:
    """`tree` is `old` with its comments."""
    if old == new and type(old) is type(new):
        return tree
    if isinstance(tree, CommentedBase) and tree.anchor.value:  # its aliases keep what it was
        (tree := copy.deepcopy(tree)).yaml_set_anchor(None)
    if isinstance(tree, CommentedMap) and isinstance(new, dict):
        for place, (was, now) in enumerate(zip(old, new, strict=False)):
            if was not in new and now not in old and was in tree:  # renamed
                tree.insert(place, now, _merged(tree.pop(was), old[was], new[now]))
                tree.ca.items.update({now: tree.ca.items.pop(was)} if was in tree.ca.items else {})
        for key in [key for key in tree if key not in new]:
            del tree[key]
        for key, value in new.items():
            if key not in tree:
                tree[key] = _fresh(value)
            elif key in old and (kept := _merged(tree[key], old[key], value)) is not tree[key]:
                tree[key] = kept
        return tree
    if isinstance(tree, CommentedSeq) and isinstance(new, list):
        matcher = difflib.SequenceMatcher(None, [*map(repr, old)], [*map(repr, new)], autojunk=False)
        for _, start, end, first, last in reversed(matcher.get_opcodes()):
            for step in range(paired := min(end - start, last - first)):
                tree[start + step] = _merged(tree[start + step], old[start + step], new[first + step])
            for place in reversed(range(start + paired, end)):
                del tree[place]
            for value in reversed(new[first + paired : last]):
                tree.insert(start + paired, _fresh(value, on_one_line=True))
        return tree
    return _fresh(new)


def _fresh(value: Any, *, on_one_line: bool = False) -> Any:
    if isinstance(value, str):
        return LiteralScalarString(value) if _suits_a_block(value) else value
    if isinstance(value, dict):
        made: Any = CommentedMap({key: _fresh(item) for key, item in value.items()})
    elif isinstance(value, list):
        made = CommentedSeq(_fresh(item, on_one_line=True) for item in value)
        on_one_line = not any(isinstance(item, list | dict) for item in value)
    else:
        return value
    if on_one_line:
        made.fa.set_flow_style()
    return made


def _suits_a_block(text: str) -> bool:
    return "\n" in text.strip() and text == text.lstrip() and text.replace("\n", "").isprintable()


def _patched(text: str, base: str, changed: str) -> str:
    """`changed`, but with the file's own spacing in each line that it shares with `base`."""
    own, dumped, lines = (each.splitlines(keepends=True) for each in (text, base, changed))
    squeezed = [["".join(line.split()) for line in each] for each in (own, dumped)]
    places = {
        match.b + step: match.a + step
        for match in difflib.SequenceMatcher(None, squeezed[0], squeezed[1]).get_matching_blocks()
        for step in range(match.size)
    }
    for match in difflib.SequenceMatcher(None, dumped, lines).get_matching_blocks():
        for step in (step for step in range(match.size) if match.a + step in places):
            lines[match.b + step] = own[places[match.a + step]].removesuffix("\n") + "\n"
    return "".join(lines)
