"""Merges a block of Python into a file: each function or class replaces the one with its name."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator

from nova_ray.codemap.tree import printable

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom

USUAL_IMPORTS = {
    name: module
    for module, names in {
        "collections": "Counter OrderedDict defaultdict deque",
        "functools": "reduce",
        "itertools": "accumulate combinations groupby permutations",
        "math": "ceil factorial floor gcd sqrt",
        "typing": "Any Dict List Optional Tuple Union",
    }.items()
    for name in names.split()
}


def parse(text: str) -> ast.Module:
    return ast.parse(printable(text))


def dedent(code: str) -> str:
    """By the first line's indent. `textwrap.dedent` would also empty lines of spaces, and so widen the diff."""
    first = code.lstrip("\n")
    indent = first[: len(first) - len(first.lstrip(" \t"))]
    return "\n".join(line.removeprefix(indent) if line.strip() else line for line in code.split("\n"))


def name_of(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            # A property's setter and deleter share its name.
            roles = [d.attr for d in node.decorator_list if isinstance(d, ast.Attribute)]
            return node.name + "".join(f".{role}" for role in roles if role in ("setter", "deleter"))
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return name
    return None


def span(node: ast.stmt) -> slice:
    """The node's lines, decorators included, counted from 0."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return slice(first - 1, node.end_lineno)


def definitions(module: ast.Module | ast.ClassDef) -> Iterator[Definition]:
    """Functions, classes and methods, but not what is local to a function."""
    for node in module.body:
        if isinstance(node, Definition):
            yield node
        if isinstance(node, ast.ClassDef):
            yield from definitions(node)


def is_whole_file(old: str, new: str, *, named: bool) -> bool:
    """Whether `new` accounts for everything in `old`, so that replacing the file drops nothing by accident.

    Without the file's name above it, the statements that define nothing must be the very same ones.
    """

    def parts(text: str) -> tuple[set[str], list[str]]:
        module = parse(text)
        has = {"doc": ast.get_docstring(module), "#": text.lstrip().startswith("#"), "import": _imported(module)}
        names = {f"<{part}>" for part in has if has[part]} | {node.name for node in definitions(module)}
        body = [node for node in module.body[bool(has["doc"]) :] if not isinstance(node, Import)]
        others = [type(node).__name__ if named else ast.dump(node) for node in body if not name_of(node)]
        return names | set(filter(None, map(name_of, body))), others

    (old_names, old_others), (new_names, new_others) = parts(old), parts(new)
    if named:
        return old_names <= new_names and Counter(old_others) <= Counter(new_others)
    return old_names == new_names and old_others == new_others and len(old_names) > 1 and bool(old_others)


def merge(old: str, block: str) -> str:
    """Statements that the definitions do not need, such as usage examples, are left out."""
    module = parse(block)
    source = _in_steps_of(_step(old.split("\n"), parse(old)), block.split("\n"), module)
    needed = {
        name.id
        for node in module.body
        if isinstance(node, Definition)
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load) and not _binds(node, name.id)
    }
    only_values = not any(isinstance(node, Definition) for node in module.body)
    text = old
    for node in module.body:
        name = name_of(node)
        if isinstance(node, Definition):
            if not node.name.startswith("test_") or f"def {node.name}(" in old:
                text = _place(text, node, source, ())
        elif name and (name in needed or name.isupper() or (only_values and _find(parse(text), name))):
            text = _place(text, node, source, ())
    return _add_imports(_drop_replaced_imports(text, module), module)


def _place(text: str, node: ast.stmt, source: list[str], inside: tuple[str, ...]) -> str:
    scope: ast.Module | ast.ClassDef = parse(text)
    for class_name in inside:
        scope = next(n for n in reversed(scope.body) if isinstance(n, ast.ClassDef) and n.name == class_name)
    namesake = _find(scope, name_of(node)) or (None if inside else _find_method(scope, node))
    if isinstance(node, ast.ClassDef) and isinstance(namesake, ast.ClassDef) and _members(namesake) - _members(node):
        for member in filter(name_of, node.body):  # only some of the class: the rest of it stays
            text = _place(text, member, source, (*inside, node.name))
        return text
    lines, new = text.split("\n"), source[span(node)]
    if namesake:
        new = _reindent(new, node, _indent(lines, namesake))
        lines[span(namesake)] = _keep_trimmings(lines, namesake, new, node)
    elif isinstance(scope, ast.ClassDef):
        end = span(scope).stop
        lines[end:end] = ["", *_reindent(new, node, _indent(lines, scope.body[0]))]
    elif isinstance(node, Definition) and not (users := _top_level_users(scope, node.name)):
        return "\n".join([text.rstrip("\n"), "", "", *new, ""]).lstrip("\n")
    else:
        first = users[0] if isinstance(node, Definition) else _first_definition(scope, node)
        at = _above_comments(lines, span(first).start) if first else len(lines) - 1
        lines[at:at] = [*new, "", ""] if first else new
    return "\n".join(lines)


def _members(node: ast.ClassDef) -> set[str | None]:
    return {name_of(member) for member in node.body} - {None}


def _find(scope: ast.Module | ast.ClassDef, name: str | None) -> ast.stmt | None:
    return next((node for node in reversed(scope.body) if name_of(node) == name), None)


def _find_method(module: ast.Module | ast.ClassDef, node: ast.stmt) -> ast.stmt | None:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    methods = [found for found in definitions(module) if name_of(found) == name_of(node)]
    if len(methods) > 1:
        raise ValueError(f"several classes have a method {node.name}. Send it inside its class")
    if not methods and [arg.arg for arg in node.args.args[:1]] in (["self"], ["cls"]):
        raise ValueError(f"{node.name} is a new method. Send it inside its class")
    return methods[0] if methods else None


def _top_level_users(module: ast.Module, name: str) -> list[ast.stmt]:
    """Statements that need `name` while the module loads, or that run the module as a script."""
    return [
        node
        for node in module.body
        if (isinstance(node, ast.If) and "__name__" in ast.unparse(node.test))
        or (not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and name in _names(node))
    ]


def _first_definition(module: ast.Module, value: ast.stmt) -> ast.stmt | None:
    """The first definition after everything that a new constant is made from."""
    after = max((i + 1 for i, node in enumerate(module.body) if name_of(node) in _names(value)), default=0)
    return next((node for node in module.body[after:] if isinstance(node, Definition)), None)


def _names(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def _binds(node: ast.AST, name: str) -> bool:
    for part in ast.walk(node):
        match part:
            case ast.Name(bound, ast.Store()) | ast.arg(bound) | ast.FunctionDef(bound) | ast.ClassDef(bound):
                if bound == name:
                    return True
            case ast.alias(module, alias) if (alias or module.partition(".")[0]) == name:
                return True
    return False


def _above_comments(lines: list[str], at: int) -> int:
    while at > 1 and lines[at - 1].startswith("#"):
        at -= 1
    return at


def _indent(lines: list[str], node: ast.stmt) -> str:
    line = lines[node.lineno - 1]
    return line[: len(line) - len(line.lstrip())]


def _step(lines: list[str], module: ast.Module) -> str:
    """One level of indent, as the first definition with a body of its own has it."""
    found = (node for node in module.body if isinstance(node, Definition))
    return next(filter(None, (_indent(lines, node.body[0]) for node in found)), "")


def _in_steps_of(wanted: str, lines: list[str], block: ast.Module) -> list[str]:
    """The block's lines, indented as the file is: models write four spaces whatever they are shown."""
    given = _step(lines, block)
    if not (wanted and given):
        return lines
    data, levels = _data_lines(block), re.compile(f"^({given})+")
    return [
        line if at in data else levels.sub(lambda found: wanted * found[0].count(given), line)
        for at, line in enumerate(lines)
    ]


def _data_lines(node: ast.AST) -> set[int]:
    """The lines that begin inside a string other than a docstring, counted from 0. Their indent is data."""
    docstrings = {id(part.value) for part in ast.walk(node) if isinstance(part, ast.Expr)}
    return {
        at
        for part in ast.walk(node)
        if isinstance(part, ast.Constant | ast.JoinedStr) and id(part) not in docstrings
        for at in range(part.lineno, part.end_lineno or 0)
    }


def _reindent(lines: list[str], node: ast.stmt, indent: str) -> list[str]:
    """Shift code sideways."""
    current, data = lines[0][: len(lines[0]) - len(lines[0].lstrip())], _data_lines(node)
    return [
        line if at in data or not line.strip() else indent + line.removeprefix(current)
        for at, line in enumerate(lines, span(node).start)
    ]


def _keep_trimmings(lines: list[str], old: ast.stmt, new_lines: list[str], new: ast.stmt) -> list[str]:
    """Models tend to leave out a definition's docstring and decorators. Those stay."""
    if not (isinstance(old, Definition) and isinstance(new, Definition)):
        return new_lines
    kept = list(new_lines)
    own_line = new.body[0].lineno > new.lineno and old.body[0].lineno > old.lineno
    if ast.get_docstring(old) and not ast.get_docstring(new) and own_line:
        at = span(new.body[0]).start - span(new).start
        docstring = _reindent(lines[span(old.body[0])], old.body[0], kept[at][: -len(kept[at].lstrip())])
        while kept[at - 1].lstrip().startswith("#"):
            at -= 1
        kept[at:at] = docstring
    only_undecorated = kept == lines[old.lineno - 1 : span(old).stop]  # then that is the change
    return kept if new.decorator_list or only_undecorated else lines[span(old).start : old.lineno - 1] + kept


def _drop_replaced_imports(text: str, block: ast.Module) -> str:
    """Remove the file's imports of names that the block imports from somewhere else."""

    def sources(node: Import) -> dict[str, tuple[str | None, str]]:
        return {alias.asname or alias.name: (getattr(node, "module", None), alias.name) for alias in node.names}

    wanted = {name: source for node in block.body if isinstance(node, Import) for name, source in sources(node).items()}
    lines = text.split("\n")
    for node in reversed(parse(text).body):
        if isinstance(node, Import) and (
            stale := {n for n, source in sources(node).items() if wanted.get(n, source) != source}
        ):
            node.names = [alias for alias in node.names if (alias.asname or alias.name) not in stale]
            lines[span(node)] = [ast.unparse(node)] if node.names else []
    return "\n".join(lines)


def _add_imports(text: str, block: ast.Module) -> str:
    module = parse(text)
    used, missing = _names(module), []
    for node in block.body:
        if isinstance(node, Import):
            bound = {(alias.asname or alias.name).partition(".")[0]: alias for alias in node.names}
            present = {name_of(other) for other in module.body} | _imported(module)
            node.names = [alias for name, alias in bound.items() if name in used and name not in present]
            missing += [node] if node.names else []
    # A small model, whose reply is begun for it, has no place to write its imports.
    qualified = {n.value.id for n in ast.walk(block) if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)}
    for name in sorted(qualified & used & sys.stdlib_module_names):
        if not _binds(module, name) and not _binds(block, name):
            missing.append(ast.Import([ast.alias(name)]))
    for name in sorted(_names(block) & used & USUAL_IMPORTS.keys()):
        if not (_binds(module, name) or _binds(block, name) or "*" in _imported(module)):
            missing.append(ast.ImportFrom(USUAL_IMPORTS[name], [ast.alias(name)], 0))
    if not missing:
        return text
    lines, new = text.split("\n"), [ast.unparse(node) for node in missing]
    body = module.body[1:] if ast.get_docstring(module) else module.body
    code = next((i for i, node in enumerate(body) if not isinstance(node, Import)), len(body))
    at = span(body[code - 1]).stop if code else _above_comments(lines, span(body[0]).start)
    lines[at:at] = new if code else [*new, "", ""]
    return "\n".join(lines)


def _imported(module: ast.Module) -> set[str]:
    imports = (node for node in module.body if isinstance(node, Import))
    return {alias.asname or alias.name for node in imports for alias in node.names}
