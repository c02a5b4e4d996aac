"""Keeps the standard library importable: its folder exists while the guest is built, and not after."""

import importlib.abc
import importlib.machinery
import marshal
import os
import sys
import traceback
from collections.abc import Sequence
from types import ModuleType

LEFT_OUT = (
    "test",
    "idlelib",
    "tkinter",
    "turtle",
    "turtledemo",
    "ensurepip",
    "venv",
    "pydoc_data",
    "_pyrepl",
)
KEPT_LEXERS = ("_mapping", "python", "diff", "special")


class Library(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self._modules: dict[str, tuple[str, bytes]] = {}

    def add(self, root: str) -> None:
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = [name for name in subfolders if name.isidentifier() and name not in LEFT_OUT]
            for file in files:
                path = os.path.join(folder, file)
                name = os.path.relpath(path, root).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
                unused_lexer = name.startswith("pygments.lexers.") and not name.endswith(KEPT_LEXERS)
                if file.endswith(".py") and name not in LEFT_OUT and not unused_lexer:
                    with open(path, "rb") as source:
                        self._modules[name] = path, marshal.dumps(compile(source.read(), path, "exec"))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._modules:
            return None
        origin = self._modules[name][0]
        spec = importlib.machinery.ModuleSpec(name, self, origin=origin, is_package=origin.endswith("__init__.py"))
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        exec(marshal.loads(self._modules[module.__spec__.name][1]), vars(module))


def install() -> None:
    library = Library()
    library.add(os.path.dirname(traceback.__file__))
    library.add(os.path.dirname(os.path.dirname(__file__)))
    sys.meta_path.append(library)  # last, so that a project's own modules come first, as they do outside
