"""Which files a candidate may write to. Tests, and whatever decides how they run, are out of reach."""

import re
import sys
from dataclasses import dataclass

from nova_ray.build.private import is_secret
from nova_ray.codemap.tree import Tree

TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|[^/]*_test\.py|tests?\.py|conftest\.py|[^/]*[._-](test|spec)\.\w+|tests?\.[cm]?[jt]s"
    r"|(specs?|__tests__|__mocks__|tests?|testing|test_?data|fixtures|goldens?|_*snapshots_*)/.*)$",
    re.I,
)
TEST_CONFIGURATION = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|noxfile\.py|nova\.toml|\.nova/.*"
    r"|package(-lock)?\.json|\.npmrc|\.mocharc[^/]*|(jest|vitest?|babel)\.config\.\w+|(GNU)?Makefile|node_modules/.*"
    r"|(site|user)customize\.py|[^/]*\.(pth|pyc)|__pycache__/.*|[^/]*\.(dist|egg)-info/.*)$",
    re.I,
)
RESERVED_MODULES = sys.stdlib_module_names | {"pytest", "_pytest", "pluggy"}


@dataclass(frozen=True)
class Guard:
    tests: frozenset[str]
    """Files that hold tests, whatever their names."""
    locked: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    frozen: frozenset[str] = frozenset()
    """More files that configure the tests, and the tests that were written for this change."""
    tests_open: bool = False
    """Whether the project's tests may be edited. A person then has to approve those edits."""

    def is_test(self, path: str) -> bool:
        return path in self.tests or bool(TEST_FILE.search(path))

    def protects(self, path: str) -> bool:
        return (
            path in self.frozen or bool(TEST_CONFIGURATION.search(path)) or (not self.tests_open and self.is_test(path))
        )

    def editable(self, tree: Tree) -> list[str]:
        locked = tuple(f"{path}/" for path in self.locked)
        return [path for path in tree.paths() if not self.protects(path) and not f"{path}/".startswith(locked)]

    def refusal(self, path: str, tree: Tree) -> str | None:
        parts = path.split("/")
        if {"", "..", ".git"} & {part.lower() for part in parts} or not path.isprintable() or len(path) > 240:
            return "it is not a path inside the project"
        if self.protects(path):
            return "tests and their configuration are fixed. Change the code that they test"
        if is_secret(path) or any(f"{path}/".startswith(f"{locked}/") for locked in self.locked):
            return "it is a secret, a link or part of another repository"
        if path in tree or path in tree.changes:
            return None
        if any(f"{path}/".startswith(f"{ignored}/") for ignored in self.ignored):
            return "git ignores it"
        if path.removeprefix("src/").split("/")[0].removesuffix(".py") in RESERVED_MODULES - _modules(tree):
            return "it would hide a module of Python or of the test runner"
        folded = f"{path.lower()}/"
        for other in (f"{known.lower()}/" for known in tree.paths()):
            if other.startswith(folded) or folded.startswith(other):
                return f"it clashes with {other[:-1]}"
        return None


def _modules(tree: Tree) -> set[str]:
    return {path.removeprefix("src/").split("/")[0] for path in tree.paths() if path.endswith(".py")}
