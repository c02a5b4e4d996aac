"""Conditions and templates: Python's expression syntax, interpreted by simpleeval over plain data."""

import ast
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import simpleeval

from nova_actors.errors import Permanent, UsageError

MAX_LENGTH = 2000
PLACEHOLDER = re.compile(r"\{\{(.+?)\}\}")
CONSTANTS = {"true": True, "false": False, "null": None}
FUNCTIONS = {f.__name__: f for f in (len, int, float, str, bool, abs, min, max, any, all, sorted)}
FUNCTIONS |= {"sum": lambda numbers: sum(numbers)}  # with a start value it would concatenate without bound
METHODS = {
    str: {"lower", "upper", "strip", "startswith", "endswith", "split", "splitlines", "count"},
    dict: {"get"},
    list: {"count"},
}
# Powers and shifts make huge numbers from short text, and so can formatting.
REFUSED = (ast.Pow, ast.LShift, ast.JoinedStr, ast.Lambda, ast.NamedExpr, ast.comprehension)
OPERATORS = simpleeval.DEFAULT_OPERATORS | {ast.Mod: lambda a, b: +a % b}


def check(expression: str, names: Collection[str]) -> str:
    """Refuse an expression that could not work, before anything runs."""
    try:
        if len(expression) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH} characters")
        for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
            if isinstance(node, ast.Name) and node.id not in {*names, *CONSTANTS, *FUNCTIONS}:
                raise ValueError(f"there is no field {node.id!r}. Text needs quotes; the fields are {', '.join(names)}")
            if isinstance(node, ast.Attribute) and not any(node.attr in allowed for allowed in METHODS.values()):
                raise ValueError(f".{node.attr} is not allowed. For a key, write [{node.attr!r}]")
            if isinstance(node, REFUSED):
                raise ValueError(f"{type(node).__name__} is not allowed. Compute it in a sandbox node")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{expression[:100]!r} is not valid: {getattr(error, 'msg', error)}.") from None
    return expression


def check_template(template: str, names: Collection[str]) -> None:
    for expression in PLACEHOLDER.findall(template):
        check(expression, names)


def evaluate(expression: str, names: Mapping[str, Any]) -> Any:
    interpreter = simpleeval.EvalWithCompoundTypes(OPERATORS, dict(FUNCTIONS), {**CONSTANTS, **names}, METHODS)
    try:
        return interpreter.eval(expression)
    except Exception as error:
        raise Permanent(f"{expression.strip()!r} gave {type(error).__name__}: {error}") from None


def render(template: str, names: Mapping[str, Any]) -> str:
    """In one pass, so that braces inside a value stay text."""

    def text(found: re.Match[str]) -> str:
        value = evaluate(found[1], names)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return PLACEHOLDER.sub(text, template)
