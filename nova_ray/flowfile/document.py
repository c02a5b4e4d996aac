"""Reads YAML or JSON into plain data."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from nova_actors.errors import UsageError, why_unreadable

MAX_BYTES = 1024**2
MAX_VALUES = 200_000


class Constructor(SafeConstructor):
    """YAML 1.2, where `no` is text. So is a date, as it would be in JSON."""


Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_document(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is larger than 1 MiB")
        return parse_document(path.read_bytes(), is_json=path.suffix.lower() == ".json")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (YAMLError, ValueError, KeyError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else why_unreadable(error)
        raise UsageError(f"Cannot read {path}: {cause}. It must be YAML or JSON, saved as UTF-8.") from None


def parse_document(content: bytes, *, is_json: bool) -> Any:
    if is_json:
        return json.loads(content, object_pairs_hook=_without_repeats)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = Constructor
    return _bounded(reader.load(content))


def is_workflow(document: object) -> bool:
    """Whether it is meant as one, valid or not."""
    return isinstance(document, dict) and "name" in document and isinstance(document.get("nodes"), dict)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} stands twice")
        found[key] = value
    return found


def _bounded(document: Any) -> Any:
    """Aliases can make a few lines of YAML stand for billions of values."""
    values = [document]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MAX_VALUES:
            raise ValueError(f"it expands to more than {MAX_VALUES:,} values")
    return document
