"""Questions about a tree's code, answered by parsing only the files that they touch."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterator

from nova_ray.codemap import syntax
from nova_ray.codemap.index import defined_in
from nova_ray.codemap.tree import Tree

PYTHON_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^#\n]*)")
RELATIVE_IMPORT = re.compile(r"""(?:require\(|from|import)\s*\(?["'](\.[^"'\n]*)["']""")
SCRIPT_ENDINGS = ("", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".json", "/index.js", "/index.ts", "/index.tsx")
MAX_AFFECTED = 200


class CodeMap:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def homes(self, wanted: Collection[str]) -> dict[str, list[str]]:
        """For each of these names that is defined anywhere, the files that define it."""
        tree, names = self._tree, set(wanted)
        changed = {path: list(syntax.names(path, content or b"")) for path, content in tree.changes.items()}
        homes: dict[str, list[str]] = {}
        for path, defined in (defined_in(tree.archive) | changed).items():
            for name in names.intersection(defined):
                homes.setdefault(name, []).append(path)
        return homes

    def symbols(self, path: str) -> list[syntax.Symbol]:
        return syntax.symbols(path, self._source(path))

    def outline(self, path: str) -> str:
        """The first line of each definition, with its number."""
        lines = self._tree.shown(path).split("\n")
        return "\n".join(
            f"{n}: {lines[n - 1].rstrip()[:160]}" for n in dict.fromkeys(s.first for s in self.symbols(path))
        )

    def references(self, name: str) -> Iterator[tuple[str, int]]:
        for path in self._sources_with([name]):
            yield from ((path, line) for line in syntax.lines_using(path, self._source(path), name))

    def affected(self, paths: Collection[str]) -> list[str]:
        """The files that import these, directly or not, the nearest first."""
        found, frontier = dict.fromkeys(paths), set(paths)
        while frontier and len(found) < MAX_AFFECTED:
            suspects = (path for path in self._sources_with([*map(_stem, frontier)]) if path not in found)
            frontier = {path for path in suspects if frontier.intersection(self.imports(path))}
            found |= dict.fromkeys(sorted(frontier))
        return list(found)[len(paths) : MAX_AFFECTED]

    def imports(self, path: str) -> list[str]:
        """The project's files that this one imports."""
        text = self._tree.text(path)
        if not path.endswith(".py"):
            named = [posixpath.join(posixpath.dirname(path), name) for name in RELATIVE_IMPORT.findall(text)]
            named += [name.removesuffix(".js") for name in named]  # TypeScript names a module by its output
            paths = (posixpath.normpath(name + ending) for name in named for ending in SCRIPT_ENDINGS)
            return list(dict.fromkeys(found for found in paths if found in self._tree))
        modules = []
        for package, names in PYTHON_IMPORT.findall(text):
            if dots := len(package) - len(package.lstrip(".")):
                package = ".".join(filter(None, [*path.split("/")[:-dots], package[dots:]]))
            modules += [
                package,
                *(f"{package}.{name}".lstrip(".") for name in re.findall(r"(?:^|[,(])\s*([\w.]+)", names)),
            ]
        return list(filter(None, map(self.module, filter(None, modules))))

    def module(self, name: str) -> str | None:
        """The file of a Python module, under whichever folder is on the import path."""
        stem = name.replace(".", "/")
        namesakes = self._by_stem.get(name.rpartition(".")[2], [])
        return min(
            (p for p in namesakes if f"/{p}".endswith((f"/{stem}.py", f"/{stem}/__init__.py"))), key=len, default=None
        )

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._tree.paths():
            if path.endswith(".py"):
                found.setdefault(_stem(path), []).append(path)
        return found

    def _sources_with(self, words: list[str]) -> Iterator[str]:
        needles = {word.encode(errors="replace") for word in words}
        for path in filter(syntax.is_source, self._tree.paths()):
            if any(map(self._tree.content(path).__contains__, needles)):
                yield path

    def _source(self, path: str) -> bytes:
        return self._tree.text(path).encode(errors="replace")


def module_name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _stem(path: str) -> str:
    """The word by which other files import it."""
    folder, _, file = path.rpartition("/")
    stem = file.partition(".")[0]
    return folder.rpartition("/")[2] if stem in ("__init__", "index") else stem
