"""Writes a document that a browser has changed over its file, and keeps all that did not change."""

import contextlib
import json
import re
from typing import Any

from ruamel.yaml.error import YAMLError

from nova_actors.errors import UsageError
from nova_ray.flowfile.document import parse_document
from nova_ray.flowfile.splice import is_same, spliced, written

MAX_PASSES = 8


def rewritten(before: bytes, document: dict[str, Any], *, is_json: bool) -> bytes:
    encoding = json.detect_encoding(before)  # by its BOM
    text = (saved := before.decode(encoding)).replace("\r\n", "\n")
    old = parse_document(before, is_json=is_json) if before else {}
    exact = {float(n): int(n) for n in re.findall(r"(?<![\w.])-?\d{16,300}(?![\w.])", json.dumps(old))}
    if is_same(document := _unrounded(old, document, exact), old):
        return before
    if is_json:
        indent = re.search(r"\n([ \t]+)", text)
        text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    else:
        text = _yaml(text, old, document) if before else f"{written(document)}\n"
    return (text.replace("\n", "\r\n") if "\r\n" in saved else text).encode(encoding, "backslashreplace")


def _unrounded(old: Any, new: Any, exact: dict[float, int]) -> Any:
    """JavaScript makes 1 of 1.0, and rounds the long integers that are `exact` here."""
    if isinstance(new, dict):
        return {key: _unrounded(isinstance(old, dict) and old.get(key), item, exact) for key, item in new.items()}
    if isinstance(new, list):
        was = dict(enumerate(old)) if isinstance(old, list) else {}
        return [_unrounded(was.get(place), item, exact) for place, item in enumerate(new)]
    if type(new) not in (int, float) or abs(new) > 1e300:
        return new
    return old if type(old) is float and old == new else exact.get(float(new), new)


def _yaml(text: str, old: Any, new: Any) -> str:
    with contextlib.suppress(YAMLError, ValueError):
        for _ in range(MAX_PASSES):
            text = spliced(text, old, new)
            if is_same(old := parse_document(text.encode(), is_json=False), new):
                return text
    raise UsageError("The file's YAML cannot take this change, as when an anchor in use is removed. Make it by hand.")
