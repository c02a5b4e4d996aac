"""Finds the code that a request and its failing tests point to."""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from nova_ray.build.guard import Guard
from nova_ray.build.namesakes import Definition, Import, definitions, parse, span
from nova_ray.codemap.map import CodeMap
from nova_ray.codemap.syntax import is_source
from nova_ray.codemap.tree import Tree

LOCATION = re.compile(r'(?m)^(?:E\s+)?\s*(?:File ")?([^\s"][^":\n]*\.py)(?::|", line )(\d+)')
STACK_FRAME = re.compile(r"([\w./-]+\.[A-Za-z]{1,4}):(\d+):\d+")
AS_CODE = re.compile(r"`[\w.]+|\b\w+(?:[._]\w+)+|\b\w*[a-z][A-Z]\w*|\b\w+\(")
MAX_FAILURES = 20
MAX_FILES = 24


@dataclass(frozen=True)
class Place:
    path: str
    node: Definition
    score: float


class Leads:
    """Editable files and definitions, ranked by how directly the evidence points at them."""

    def __init__(self, tree: Tree, guard: Guard, request: str, failures: Mapping[str, str]) -> None:
        self._tree = tree
        self.failures = dict(list(failures.items())[:MAX_FAILURES])
        self._editable = set(guard.editable(tree))
        self.guard, self._map = guard, CodeMap(tree)
        self.tests = self._failing_tests()
        """For each file of failing tests, the definitions of those tests."""
        said = "\n".join([*self.failures.values(), *(self.source(p, n) for p, ns in self.tests.items() for n in ns)])
        self._words = Counter(dict.fromkeys(_words(said), 2)) + Counter(dict.fromkeys(_words(request), 4))
        details = "\n".join(self.failures.values())
        self._lines = [(path, int(line)) for path, line in LOCATION.findall(details) + STACK_FRAME.findall(details)]
        # With no failure to follow, the names that the request spells as code lead to the places that use them.
        spelt = [] if failures else [name for found in AS_CODE.findall(request) for name in _words(found)[-1:]]
        self._names = sorted(self._map.homes(spelt))[:MAX_FILES]
        self._scores = self._score_files(request + "\n" + said)
        self.files = [path for path, _ in self._scores.most_common(MAX_FILES)]
        self.places = self._rank_definitions()

    def source(self, path: str, node: ast.stmt) -> str:
        return "\n".join(self._tree.shown(path).split("\n")[span(node)])

    def excerpt(self, path: str, room: int) -> str:
        """The file, or if it is longer than `room` its imports and the definitions that matter most."""
        if len(text := self._tree.shown(path)) <= room:
            return text
        lines, kept = text.split("\n"), set[int]()
        module = self._parse(path)
        nodes = self.tests.get(path) or [place.node for place in self.places if place.path == path]
        spans = [slice(max(at - 3, 0), at + 4) for at, line in enumerate(lines) if self._names and self._uses(line)]
        spans += map(span, nodes)
        if not path.endswith(".py"):
            named = [symbol for symbol in self._map.symbols(path) if symbol.name in self._words]
            spans += [slice(symbol.first - 1, symbol.last) for symbol in named]
        spans += [slice(max(line - 15, 0), line + 15) for file, line in self._lines if file == path]
        imports = [span(node) for node in module.body if isinstance(node, Import)]
        for part in imports + spans if spans else []:
            if (size := sum(len(line) + 1 for line in lines[part]) + 40) <= room:
                room -= size
                owners = [
                    n for n in module.body if isinstance(n, ast.ClassDef) and n.lineno <= part.start < span(n).stop
                ]
                kept |= {*range(*part.indices(len(lines))), *(owner.lineno - 1 for owner in owners)}
        shown = [("" if at - 1 in kept or not at else "# ... (lines not shown)\n") + lines[at] for at in sorted(kept)]
        return "\n".join([*shown, "# ... (lines not shown)\n"]) if kept else ""

    def _uses(self, text: str) -> bool:
        return any(name in text and re.search(rf"\b{name}\b", text) for name in self._names)

    def _failing_tests(self) -> dict[str, list[Definition]]:
        names: dict[str, set[str]] = {}
        for test in self.failures:
            path, *inner = test.partition("[")[0].split("::")
            if path not in self._tree:  # unittest's dotted names
                parts = test.split(".")
                prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
                path, inner = next(filter(None, map(self._map.module, prefixes)), ""), parts
            if path in self._tree and self.guard.is_test(path):
                names.setdefault(path, set()).update(inner[-1:])
        found: dict[str, list[Definition]] = {}
        for path, wanted in names.items():
            nodes = list(definitions(self._parse(path)))
            named = [node for node in nodes if node.name in wanted]
            # With no test named, the file failed as a whole.
            found[path] = named or [node for node in nodes if node.name.startswith("test")][:MAX_FAILURES]
        frames = STACK_FRAME.findall("\n".join(self.failures.values()))  # where a test's name holds no file
        return {path: [] for path, _ in frames if path in self._tree and self.guard.is_test(path)} | found

    def _score_files(self, said: str) -> Counter[str]:
        scores = Counter(dict.fromkeys(self._tree.changes, 20))
        scores.update({path: 10 for path, _ in self._lines})
        mentioned = set(re.findall(r"[\w./-]*\w", said))
        scores.update(
            {
                path: 8 + 16 * (path in mentioned)
                for path in sorted(self._editable)
                if path in mentioned or path.rpartition("/")[2] in mentioned
            }
        )
        scores.update({path: 8 for test in self.failures if (path := test.partition("::")[0]) in self._editable})
        frontier = list(self.tests)
        for weight in (9, 3, 1):
            frontier = sorted({found for path in frontier for found in self._map.imports(path)})[:200]
            scores.update(dict.fromkeys(frontier, weight))
        for name, paths in sorted(self._map.homes(self._words).items()):
            paths = [path for path in paths if path in self._editable]
            scores.update(dict.fromkeys(paths, 2 * self._words[name] // max(len(paths), 1)))
        scores.update({path: 6 for path in self._tree.paths() if self._names and self._uses(self._tree.text(path))})
        ranked = Counter(
            {
                path: score
                for path, score in scores.items()
                if score and path in self._editable and path not in self.tests
            }
        )
        return ranked or Counter(sorted(filter(is_source, self._editable)))

    def _rank_definitions(self) -> list[Place]:
        nodes = [(path, node) for path in self.files for node in definitions(self._parse(path))]
        direct = []
        for path, node in nodes:
            raised_in = any(file == path and span(node).start < line <= span(node).stop for file, line in self._lines)
            direct.append(self._words[node.name] + 3 * raised_in)
        called = {word for (p, node), score in zip(nodes, direct, strict=True) if score for word in _calls(node)}
        places = [
            Place(path, node, points + 3 * is_stub(node) + self._scores[path] / 100)
            for (path, node), score in zip(nodes, direct, strict=True)
            if (points := score or int(node.name in called))
        ]
        return sorted(places, key=lambda place: -place.score)

    def _parse(self, path: str) -> ast.Module:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            if path.endswith(".py"):
                return parse(self._tree.text(path))
        return ast.Module([], [])


def is_stub(node: Definition) -> bool:
    body = node.body[1:] if ast.get_docstring(node) else node.body
    return all(re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*|return( None)?", ast.unparse(n)) for n in body)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)


def _calls(node: Definition) -> list[str]:
    return [ast.unparse(call.func).rpartition(".")[2] for call in ast.walk(node) if isinstance(call, ast.Call)]
