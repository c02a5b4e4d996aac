"""Notices when the code under test has replaced a part of the test runner."""

import sys
from types import FunctionType
from typing import Any

GUARDED = ("pytest", "_pytest", "pluggy", "unittest", "doctest", "nova_guest", "wit_world")


class Seal:
    def __init__(self) -> None:
        self._parts: list[tuple[str, Any, str, object, object]] = []
        self._classes: list[tuple[str, type, set[str]]] = []
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in GUARDED:
                self._remember(name, module)
                for value in vars(module).values():
                    if isinstance(value, type) and value.__module__ == name:
                        self._remember(f"{name}.{value.__name__}", value)
                        self._classes.append((f"{name}.{value.__name__}", value, set(vars(value))))

    def _remember(self, path: str, holder: Any) -> None:
        for name, value in vars(holder).items():
            if isinstance(value, FunctionType | type | property | classmethod | staticmethod):
                code = value.__code__ if isinstance(value, FunctionType) else None
                self._parts.append((path, vars(holder), name, value, code))

    def broken(self) -> list[str]:
        replaced = [
            f"{path}.{name}"
            for path, names, name, value, code in self._parts
            if names.get(name) is not value or (code and names[name].__code__ is not code)
        ]
        overridden = [
            f"{path}.{name}"
            for path, kind, names in self._classes
            if len(vars(kind)) != len(names)
            for name in vars(kind).keys() - names
            if not name.startswith("__") and callable(vars(kind)[name])
        ]
        return replaced + overridden
