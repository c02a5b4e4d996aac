"""Places in the code, written `path` or `path::symbol`, and fingerprints that change when they do."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

from nova_ray.codemap import syntax
from nova_ray.codemap.tree import Tree

MAX_PLACES = 12


def fingerprints(path: str, content: bytes | None) -> dict[str, str]:
    """Of the file and of each symbol in it. Line endings and blank lines do not count."""
    if content is None:
        return {}
    lines = [line.rstrip() for line in content.split(b"\n")]
    parts = {path: lines}
    for symbol in syntax.symbols(path, content):
        parts.setdefault(f"{path}::{symbol.name}", []).extend(lines[symbol.first - 1 : symbol.last])
    return {place: hashlib.sha256(b"\n".join(filter(None, part))).hexdigest()[:12] for place, part in parts.items()}


def in_folder(folder: Path) -> Callable[[str], str]:
    """Gives a place's fingerprint in the working files, or nothing if it is not there."""
    known: dict[str, dict[str, str]] = {}

    def fingerprint(place: str) -> str:
        if (path := place.partition("::")[0]) not in known:
            known[path] = {}
            with contextlib.suppress(OSError, RuntimeError):  # a model may have named anything
                if (file := (folder / path).resolve()).is_relative_to(folder.resolve()) and file.is_file():
                    known[path] = fingerprints(path, file.read_bytes())
        return known[path].get(place, "")

    return fingerprint


def changed(tree: Tree, paths: list[str]) -> dict[str, list[str]]:
    """The symbols that differ in these files, or else the files, each with its fingerprints before and after."""
    places = {}
    for path in paths[:MAX_PLACES]:
        before, after = fingerprints(path, tree.original(path)), fingerprints(path, tree.get(path))
        symbols = [place for place in after if place != path and before.get(place) != after[place]]
        for place in symbols if before and 0 < len(symbols) <= 4 else [path]:
            places[place] = [before.get(place, ""), after.get(place, "")]
    return dict(list(places.items())[:MAX_PLACES])
