"""What tree-sitter finds in one file of Python, JavaScript or TypeScript."""

import functools
import importlib
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Language, Node, Parser

GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), ("python", "language")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
}
MAX_BYTES = 1024**2  # anything larger is generated
CLASSES = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration"),
    "internal_module",
}
NAMED = CLASSES | {
    *("function_definition", "function_declaration", "generator_function_declaration", "method_definition"),
    *("method_signature", "type_alias_declaration", "enum_declaration", "variable_declarator"),
}
ASSIGNMENTS = {"assignment", "assignment_expression"}
WRAPPERS = {
    *("decorated_definition", "export_statement", "lexical_declaration", "variable_declaration"),
    *("expression_statement", "if_statement", "try_statement", "else_clause", "block", "ambient_declaration"),
}


@dataclass(frozen=True)
class Symbol:
    name: str
    first: int
    last: int
    """Its lines, from 1."""
    depth: int


def is_source(path: str) -> bool:
    return posixpath.splitext(path)[1] in GRAMMARS


def symbols(path: str, content: bytes) -> list[Symbol]:
    """What the file defines at its top level and in its classes."""
    root = _parse(path, content)
    return (
        [Symbol(name, n.start_point[0] + 1, n.end_point[0] + 1, depth) for name, n, depth in _walk(root)]
        if root
        else []
    )


def names(path: str, content: bytes) -> set[str]:
    root = _parse(path, content)
    return {name for name, _, _ in _walk(root)} if root else set()


def lines_using(path: str, content: bytes, name: str) -> list[int]:
    """The lines on which `name` stands as a name, and not in a comment or a string."""
    spans = [found.span() for found in re.finditer(re.escape(name.encode()), content)]
    root = _parse(path, content) if spans else None
    nodes = ((root.descendant_for_byte_range(*span), span) for span in spans if root)
    whole = (node for node, span in nodes if node and node.byte_range == span and "identifier" in node.type)
    return sorted({node.start_point[0] + 1 for node in whole})


def _walk(parent: Node, depth: int = 0, nesting: int = 0) -> Iterator[tuple[str, Node, int]]:
    for node in parent.named_children if nesting < 50 else ():
        if (kind := node.type) in WRAPPERS:
            yield from _walk(node, depth, nesting + 1)
        elif kind in NAMED or kind in ASSIGNMENTS:
            name = node.child_by_field_name("name" if kind in NAMED else "left")
            name = name and (name.child_by_field_name("property") or name)  # as in `exports.parse = ...`
            if name and name.text and "identifier" in name.type:
                yield name.text.decode(errors="replace"), node, depth
            if kind in CLASSES and (body := node.child_by_field_name("body")):
                yield from _walk(body, depth + 1, nesting + 1)


def _parse(path: str, content: bytes) -> Node | None:
    grammar = GRAMMARS.get(posixpath.splitext(path)[1])
    return Parser(_language(*grammar)).parse(content).root_node if grammar and len(content) <= MAX_BYTES else None


@functools.cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())
