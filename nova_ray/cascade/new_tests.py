"""SATURN writes tests from the request. They count only if they fail on the untouched code, for want of the change."""

import dataclasses
import posixpath
import re

from nova_actors.errors import BadOutput
from nova_actors.models.calls import Message, Request
from nova_actors.teamwork.swarm import Attempt
from nova_actors.workflow.context import Context
from nova_ray.build.attempt import MAX_TURNS, REFUSAL, open_tree
from nova_ray.build.context import Leads
from nova_ray.build.edits import Editor
from nova_ray.build.guard import TEST_CONFIGURATION, Guard
from nova_ray.build.prompts import Brief
from nova_ray.build.replies import EditError
from nova_ray.build.small import SYSTEM
from nova_ray.build.taste import breaches
from nova_ray.build.text import safe, sections, shorten
from nova_ray.build.tools import Desk
from nova_ray.build.verdict import SUITE, Stage, SuiteRun
from nova_ray.cascade.planning import Blocked
from nova_ray.cascade.reading import allowance
from nova_ray.cascade.state import Build
from nova_ray.codemap.map import CodeMap, module_name
from nova_ray.codemap.tree import Tree

TRIES = 3
RULES = """\
Write only new test files, each whole, named and placed so that the test command finds them. Change none of the \
project's files, and do not write the code under test. The tests must fail now and pass once the request is done. \
Import what does not exist yet inside each test, so that each can pass on its own. If the request leaves too much \
open, answer only `BLOCKED: ` and your question."""
AMEND = """\
You wrote {} before the user's last remarks. The code is shown as it was then. Change or add to those tests only where \
the remarks call for it. If they do not, answer only `DONE`."""
MISSING_CODE = re.compile(r"ImportError|ModuleNotFound|AttributeError|Cannot find module|does not provide an export")


@dataclasses.dataclass(frozen=True)
class TestsOnly(Guard):
    existing: frozenset[str] = frozenset()

    def refusal(self, path: str, tree: Tree) -> str | None:
        if (
            path in self.existing
            or not self.is_test(path)
            or path.endswith("conftest.py")
            or TEST_CONFIGURATION.search(path)
        ):
            return "only new test files may be written"
        return super().refusal(path, tree)


async def write_tests(context: Context, build: Build) -> tuple[dict[str, bytes], Stage]:
    """The files, and how the untouched code does with them."""
    assert context.agent

    async def measure(files: dict[str, bytes]) -> Stage:
        return await dataclasses.replace(build.suite(), new_tests=files).measure(
            context, Stage(tier=build.baseline.tier)
        )

    tree = await open_tree(context, build.snapshot.archive, build.new_tests)
    most, usual = await allowance(context, build), build.guard()
    guard = TestsOnly(
        usual.tests, usual.locked, usual.ignored, tests_open=True, existing=frozenset(tree.archive.namelist())
    )
    parts = {"The plan": build.plan.describe() * (not build.plan.collapsed), "Test command": build.test}
    request, feedback = f"{build.brief}\n\n{sections(parts)}", ""
    leads = Leads(tree, dataclasses.replace(usual, tests_open=False), request, {})
    leads.tests = {path: [] for path in build.new_tests or _examples(tree, leads, build.baseline.baseline.files)}
    if build.new_tests and most.small:
        return build.new_tests, await measure(build.new_tests)
    job = AMEND.format(", ".join(build.new_tests)) if build.new_tests else "Write the tests."
    for number in range(1, TRIES + 1):
        brief = Brief(request, tree, leads, Attempt(number, context.agent, job), most, feedback)
        call, shown = _begun(build, tree, leads, number) if most.small and leads.files else brief.about_files(RULES)
        editor = Editor(tree, guard, shown)
        desk = Desk(context, editor, build.suite(), build.baseline, most.prompt_bytes - call.input_bound)
        tools = [] if most.small or brief.shows_all(shown) else desk.tools()
        try:
            reply = await context.ask(call, tools=tools, max_turns=MAX_TURNS)
            if refusal := REFUSAL.match(reply.text):
                raise Blocked(f"{context.agent.name} asks: {refusal[2].strip()}")
            written = editor.apply(reply.text, may_be_idle=editor.tree is not tree or bool(build.new_tests))
        except (EditError, BadOutput) as error:
            feedback = str(error)
            continue
        files = {path: written.content(path) for path in written.changes if path in written}
        stage = await measure(files)
        broken = "\n".join(breaches(build.rules, context.agent.name, tree, written))
        if not (feedback := broken or _objection(build.baseline.baseline, stage.baseline)):
            return files, stage
        feedback += f"\n\nNone of it was kept:\n{shorten(written.diff(hidden=True), 4000)}"
    raise Blocked(
        f"{context.agent.name} wrote no tests that fail for want of the change. {feedback.partition(chr(10))[0]}"
    )


def new_failures(before: SuiteRun, after: SuiteRun) -> list[str]:
    return [test for test in after.failing() if test not in before.outcomes]


def _objection(before: SuiteRun, after: SuiteRun) -> str:
    if after.problem or SUITE in after.outcomes:
        return f"The tests do not run to their end.\n{after.problem or after.details[SUITE]}"
    if harmed := [test for test, was in before.outcomes.items() if was == "passed" != after.outcomes.get(test)]:
        return f"With these files, {harmed[0]} no longer passes."
    for test in new_failures(before, after):
        if after.outcomes[test] == "broken" and not MISSING_CODE.search(after.details[test]):
            return f"{test} cannot be loaded.\n{after.details[test]}"
    if after.outcomes.keys() <= before.outcomes.keys():
        return "The test command does not find them."
    return "" if new_failures(before, after) else "They pass without the change, and so show nothing."


def _examples(tree: Tree, leads: Leads, files: list[str]) -> list[str]:
    """Existing tests, to show the project's style: first those of the code concerned."""
    known = files or [path for path in tree.paths() if leads.guard.is_test(path)]
    near = CodeMap(tree).affected(leads.files[:3])
    return sorted((path for path in known if path in tree), key=lambda path: path not in near)[:2]


def _begun(build: Build, tree: Tree, leads: Leads, number: int) -> tuple[Request, list[str]]:
    """A small model gets the file's name and its first lines."""
    module = module_name(leads.files[0])
    folder = posixpath.dirname(next(iter(leads.tests), ""))
    names = (
        posixpath.join(folder, f"test_{module.rpartition('.')[2]}_{n}.py") for n in range(2, len(tree.paths()) + 3)
    )
    start = f"{next(name for name in names if name not in tree)}\n```python\nfrom {module} import *\n\n\ndef test_"
    prompt = Message(
        "user", safe(f"Write one short pytest test for this change. Do not make the change.\n\n{build.brief}")
    )
    stop = ("\n```", "\n\n\n", "\ndef ", "\n# ", "\nif __name__")
    return Request((prompt,), SYSTEM, 256, 0.8 * (number > 1), prefill=start, stop=stop), []
