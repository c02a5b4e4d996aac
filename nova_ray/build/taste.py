"""Checks a change against the rules of the Taste Vault that require or forbid something."""

import re
from collections.abc import Collection, Sequence

from nova_memory.entries import Entry
from nova_ray.build.tree import Tree


def for_review(rules: Sequence[Entry], authors: Collection[str], paths: list[str]) -> list[Entry]:
    """The rules with no pattern that bind this change. Only a reader can check them."""
    return [e for e in rules if (r := e.rule) and not r.pattern and any(map(r.binds, authors)) and r.covered(paths)]


def breaches(rules: Sequence[Entry], agent: str, start: Tree, tree: Tree) -> list[str]:
    """What was there before the change is not held against it."""
    found, paths = [], [path for path in tree.changed_since(start) if path in tree]
    for entry in rules:
        if not ((rule := entry.rule) and rule.pattern and rule.binds(agent)):
            continue
        pattern = re.compile(rule.pattern, re.MULTILINE)
        for path in rule.covered(paths):
            before, after = (_matches(pattern, side, path) for side in (start, tree))
            if rule.strength == "require" and not after and (before or path not in start):
                found.append(f"{path} breaks the user's rule: {entry.text}\nIt must match {rule.pattern}")
            elif rule.strength == "forbid" and len(after) > len(before):
                line = next((line for line in after if line not in before), after[-1])
                found.append(f"{path} has what the user forbids: {entry.text}\nSee: {line[:200]}")
    return found


def _matches(pattern: re.Pattern[str], tree: Tree, path: str) -> list[str]:
    """The line on which each match starts."""
    text = tree.shown(path) if path in tree else ""
    starts = (text.rfind("\n", 0, found.start()) + 1 for found in pattern.finditer(text))
    return [text[start : start + 400].partition("\n")[0].strip() for start in starts]
