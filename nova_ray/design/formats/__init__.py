"""Each module has `files(design)`: the text of each of its files, by path."""

import os
from pathlib import Path

KITS = Path(__file__).parents[1] / "kits"


def kit(name: str) -> dict[str, str]:
    """The hand-written files that every project of a kind starts with."""
    found = {}
    for parent, folders, names in os.walk(KITS / name):
        folders[:] = sorted(set(folders) - {"node_modules"})
        for path in (Path(parent, each) for each in sorted(names)):
            found[str(path.relative_to(KITS / name))] = path.read_text("utf-8")
    return found
