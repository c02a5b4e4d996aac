"""A project's AGENTS.md files: the one at its root, and those above the files at hand."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from nova_ray.build.text import first_lines
from nova_ray.codemap.tree import Tree

NAMES = ("AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD")
HEADING = "The project's instructions for agents"


def instructions(tree: Tree, paths: Iterable[str], room: int) -> str:
    """The nearest come last, since they prevail."""
    folders = {PurePosixPath(), *(folder for path in paths for folder in PurePosixPath(path).parents)}
    original = Tree(tree.archive)  # an agent cannot write its own instructions
    found = [path for folder in sorted(folders) for name in NAMES if (path := str(folder / name)) in original]
    return "\n\n".join(
        f"From {path}:\n{first_lines(original.shown(path).strip(), room // len(found))}" for path in found
    )
