"""What a small model is asked: one function, which is begun for it."""

import ast
import re
import textwrap

from nova_actors.models.calls import Message, Request
from nova_ray.build.context import Leads, is_stub
from nova_ray.build.namesakes import Definition, dedent, span
from nova_ray.build.text import fenced, first_lines, safe
from nova_ray.codemap.tree import Tree

SYSTEM = "You are an expert Python programmer."
# After the function, a small model goes on to write examples until it runs out of tokens.
END_OF_FUNCTION = ("\n```", "\nassert ", "\nprint(", "\n# ", "\nif __name__", "\ndef test")
# On a CPU, time goes by the token. Comments are a third of a reply, and a long function is seldom right.
COMMENT = ("#", " #")
NEW_FUNCTION_TOKENS = 192


def about_one_function(
    request: str, tree: Tree, leads: Leads, number: int, repairing: bool, reply_tokens: int
) -> tuple[Request, list[str]] | None:
    if not (focus := _focus(request, leads, number)):
        return None
    path, opening, code = focus
    name = opening.split("(")[0].split()[-1]
    checks = [_body(tree, file, node) for file, nodes in leads.tests.items() for node in nodes]
    checks = [check for check in checks if f"{name}(" in check] or checks
    # It has not seen the file's other definitions, and would write them anew from their names.
    others = re.findall(r"(?m)^(?:def|class) \w+[(:]", tree.text(path))
    unseen = [f"\n{other}" for other in others if any(other.split()[1][:-1] in check for check in checks)]
    parts = [request]
    if checks:
        parts.append("It must pass these tests:\n" + fenced(first_lines("\n".join(checks), 700), "python"))
    # Shown wrong code, a small model mostly repeats it. So every other call starts from a blank page.
    if code and repairing != (number % 2 == 0):
        errors = re.findall(r"(?m)^(?:E +|(?=\w+Error\b))(\S.*)", "\n".join(leads.failures.values()))
        parts += [f"This version is wrong:\n{fenced(code, 'python')}", *(error[:200] for error in errors[:1])]
    return Request(
        (Message("user", safe("\n\n".join(parts))),),
        SYSTEM,
        prefill=safe(f"```python\n{opening}"),
        max_tokens=min(reply_tokens, NEW_FUNCTION_TOKENS + len(code) // 2),
        temperature=0 if number == 1 and not repairing else 0.8 if number <= 4 else 1.0,
        stop=(*END_OF_FUNCTION, *unseen),
        banned=() if "#" in "".join([*parts, opening, code]) else COMMENT,
    ), [path]


def _focus(request: str, leads: Leads, number: int) -> tuple[str, str, str] | None:
    """The function to write: its file, its opening lines, and its present code unless that is a stub."""
    failures = "\n".join(leads.failures.values())
    absent = re.findall(r"(?:cannot import name|' has no attribute) '([a-z_]\w*)'", failures)
    absent += [name for name in re.findall(r"name '([a-z_]\w*)' is not defined", failures) if name in request]
    if leads.files and absent:
        return leads.files[0], f"def {absent[0]}(", ""
    places = [place for place in leads.places if not isinstance(place.node, ast.ClassDef)]
    if not places:
        return None
    # Pairs of attempts take the likely functions in turn.
    likely = [place for place in places if place.score > places[0].score - 2]
    place = likely[(number - 1) // 2 % len(likely)]
    node, lines = place.node, dedent(leads.source(place.path, place.node)).split("\n")
    first, top = node.body[0], span(node).start
    end = span(first).stop if ast.get_docstring(node) else max(span(first).start, node.lineno)
    opening = re.sub(r"(\n\s*#.*)+$", "", "\n".join(lines[node.lineno - 1 - top : end - top]).rstrip())
    code = "\n".join([opening.split('"""')[0].rstrip(), *lines[end - top :]])
    return place.path, opening, "" if is_stub(node) else code


def _body(tree: Tree, path: str, test: Definition) -> str:
    lines = tree.shown(path).split("\n")
    return textwrap.dedent(
        "\n".join(lines[span(test if test.decorator_list else test.body[0]).start : test.end_lineno])
    )
