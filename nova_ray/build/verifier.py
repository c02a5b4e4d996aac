"""Runs a candidate's tests, and says whether it is verified."""

import asyncio
from dataclasses import dataclass

from nova_actors.workflow.context import Context
from nova_ray.build.baseline import needs_more_than_wasi
from nova_ray.build.guard import Guard
from nova_ray.build.tiers import Suite
from nova_ray.build.verdict import Stage, SuiteRun, Verdict, is_within, judge
from nova_ray.codemap.tree import Tree

QUICK_SUITE_SECONDS = 2


@dataclass(frozen=True)
class Verifier:
    suite: Suite
    stages: list[Stage]
    """A screen, if there is one, and then the stage that decides."""
    targets: list[str]
    guard: Guard

    async def verify(self, context: Context, tree: Tree) -> tuple[Verdict, SuiteRun]:
        """The targets first. Only a candidate that fixes them gets the whole suite, in a fresh sandbox."""
        last = self.stages[-1]
        first = self.stages[0] if self.targets and not self._edited_tests(tree) else last
        runs = [await self.suite.run(context, first, tree.changes)]
        baselines = [stage.baseline for stage in reversed(self.stages)]
        if first.tier != last.tier and any(map(needs_more_than_wasi, [*runs[0].details.values(), runs[0].problem])):
            runs = [await self.suite.run(context, last, tree.changes)]  # it uses what only the real Python has
        verdict = self._judge(baselines, runs, tree)
        if (verdict.fixed if self.targets else verdict.regressed) and not verdict.problems:
            # Did the change do that, or do these tests flip by themselves? All attempts share these runs.
            rechecks = 4 - len(baselines) if last.baseline.seconds < QUICK_SUITE_SECONDS else 1
            baselines += await asyncio.gather(*(self.suite.run(context, last, {}, n) for n in range(rechecks)))
            if self.targets and self._judge(baselines, runs, tree).verified:
                runs.append(await self.suite.run(context, last, tree.changes, 1))
            verdict = self._judge(baselines, runs, tree)
        return verdict, runs[-1]

    def _judge(self, baselines: list[SuiteRun], runs: list[SuiteRun], tree: Tree) -> Verdict:
        verdict = judge(baselines, runs, self.targets, self.guard)
        verdict.has_targets = bool(self.targets)
        verdict.edited_tests = self._edited_tests(tree, runs[-1].files)
        if not self.guard.tests_open:  # which files hold tests may only show once the change lets them be imported
            verdict.problems += [f"The change edits tests, in {path}." for path in verdict.edited_tests]
        elif verdict.edited_tests and verdict.passed >= baselines[0].count("passed"):
            verdict.renamed = [test for test in verdict.regressed if test not in runs[-1].outcomes]
            verdict.regressed = [test for test in verdict.regressed if test in runs[-1].outcomes]
        return verdict

    def _edited_tests(self, tree: Tree, more: list[str] | None = None) -> list[str]:
        edited = (path for path in tree.changes if path not in self.suite.new_tests)
        return [path for path in edited if self.guard.is_test(path) or path in (more or [])]


def failures_of(run: SuiteRun, tests: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for test in tests:
        # A file that could not be loaded before may now fail test by test, and the other way round.
        related = (
            [test] if test in run.outcomes else [t for t in run.details if is_within(t, test) or is_within(test, t)]
        )
        found |= {name: run.details.get(name, "") for name in related} or {test: "This test no longer runs."}
    return found
