"""Checks a change against the rules of the Taste Vault that require or forbid something."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from nova_memory.entries import Entry
from nova_ray.build.text import safe
from nova_ray.codemap.tree import Tree


def for_review(rules: Sequence[Entry], authors: Collection[str], paths: list[str]) -> list[Entry]:
    """The rules with no pattern that bind this change. Only a reader can check them."""
    return [e for e in rules if (r := e.rule) and not r.pattern and any(map(r.binds, authors)) and r.covered(paths)]


def breaches(rules: Sequence[Entry], agent: str, start: Tree, tree: Tree) -> list[str]:
    """What was there before the change is not held against it, wherever it has moved."""
    found = []
    for entry in rules:
        if not ((rule := entry.rule) and rule.pattern and rule.binds(agent)):
            continue
        pattern, paths = re.compile(rule.pattern, re.MULTILINE), rule.covered(tree.changed_since(start))
        before = {path: _matches(pattern, start, path) for path in paths}
        allowed = sum(before.values(), Counter[str]())
        for path in filter(tree.__contains__, paths):
            after = _matches(pattern, tree, path)
            if rule.strength == "require" and not after and (before[path] or path not in start):
                found.append(f"{path} breaks the user's rule: {entry.text}\nIt must match {rule.pattern}")
            elif rule.strength == "forbid" and (new := after - allowed):
                found.append(f"{path} has what the user forbids: {entry.text}\nSee: {safe(min(new))[:200]}")
            allowed -= after
    return found


def _matches(pattern: re.Pattern[str], tree: Tree, path: str) -> Counter[str]:
    """The line on which each match starts."""
    text = tree.text(path) if path in tree else ""
    starts = (text.rfind("\n", 0, found.start()) + 1 for found in pattern.finditer(text))
    return Counter(text[start : start + 2000].partition("\n")[0].strip() for start in starts)
