"""Reads the first test run: is it fit to judge candidates by, and which tests are to be fixed?"""

import re
import sys
from collections.abc import Sequence

from nova_actors.errors import UsageError
from nova_ray.build.verdict import FAILING, Stage
from nova_ray.codemap.tree import Tree

MISSING_MODULE = re.compile(r"No module named '(\w+)")
UNSUPPORTED = re.compile(
    r"can't start new thread|wasi does not support \w+|\[Errno 58\] [\w ]+|st_mode|PackageNotFoundError"
    r"|module '(os|signal|socket|time)' has no attribute '\w+'|too large to convert to C \w+"
    r"|fixture '(mocker|benchmark|client|db)' not found|async def functions are not natively supported"
)
BEYOND_NATIVE = re.compile(
    r"Network is unreachable|failure in name resolution|Name or service not known|Read-only file system"
    r"|EAI_AGAIN|Cannot find (module|package) '[^./][^']*'"
)
DECLARATIONS = re.compile(r"(^|/)(requirements[^/]*\.txt|pyproject\.toml|setup\.(py|cfg)|Pipfile)$")


def needs_more_than_wasi(detail: str) -> bool:
    return bool(UNSUPPORTED.search(detail) or MISSING_MODULE.search(detail))


def choose_targets(
    stage: Stage, tree: Tree, request: str, command: str, wanted: Sequence[str], *, own: bool = False
) -> list[str]:
    """`own` says that the project has its own environment: what a native tier skips, the user skips too."""
    run, native = stage.baseline, stage.tier != "wasi"
    counted = (*FAILING, *["skipped"] * (not (native and own)))
    details = {test: detail for test, detail in run.details.items() if run.outcomes[test] in counted}
    relevant = [(test, detail) for test, detail in details.items() if not wanted or any(p in test for p in wanted)]
    for test, detail in [*relevant, ("The suite", run.problem)]:
        if lacking := _beyond_the_sandbox(detail, tree, request, BEYOND_NATIVE if native else UNSUPPORTED):
            # Such a test may well pass for the user. A swarm would "fix" it by faking what is missing.
            remedy = "Install what it needs in the project" if native else "See `nova doctor` for the process tier"
            raise UsageError(
                f"{test} cannot run in the {stage.tier} sandbox: {lacking}. {remedy}, leave it out with --test, "
                "or name the tests to fix with --target."
            )
    if run.problem and not (run.hung and run.outcomes):
        remedy = "Raise --timeout, or narrow --test." if "time limit" in run.problem else "Correct it with --test."
        raise UsageError(f"The test command {command!r} cannot run. {run.problem}\n{remedy}")
    if not run.outcomes:
        raise UsageError(
            f"No tests found by {command!r}. Results are read from pytest, unittest and `node --test`. Any other "
            "runner must write a JUnit report to {junit}, as in `mocha --reporter xunit -O output={junit}`."
        )
    for test in run.failing():
        if run.outcomes[test] == "broken" and f"No module named '{test.partition('.')[0]}'" in run.details[test]:
            raise UsageError(f"No tests found under the name {test!r}. Correct --test.")
    for pattern in wanted:
        if not any(pattern in test for test in run.failing()):
            raise UsageError(f"No failing test matches --target {pattern!r}. Failing: {', '.join(run.failing()[:5])}.")
    return [test for test in run.failing() if not wanted or any(pattern in test for pattern in wanted)]


def _beyond_the_sandbox(detail: str, tree: Tree, request: str, signs: re.Pattern[str]) -> str | None:
    if unsupported := signs.search(detail):
        return unsupported[0]
    if not (missing := MISSING_MODULE.search(detail)):
        return None
    word = re.compile(rf"(?i)\b{missing[1]}\b")
    paths = tree.paths()
    if any(f"/{path}".endswith(f"/{missing[1]}.py") or f"/{missing[1]}/" in f"/{path}" for path in paths):
        return (
            None if f"'{missing[1]}." in detail else f"{missing[1]} is not on its path (PYTHONPATH=DIR pytest adds it)"
        )
    declared = any(word.search(_requirements(tree.text(path))) for path in paths if DECLARATIONS.search(path))
    if word.search(request) and not declared and missing[1] not in sys.stdlib_module_names:
        return None  # the request is to write this module
    return f"it imports {missing[1]} (if that is to be written, name it in the request)"


def _requirements(text: str) -> str:
    return re.sub(r"(?m)^\s*(name|description)\s*=.*$", "", text)
