"""One attempt, on a worker: ask, edit, test, and repair from the failures."""

import asyncio
import collections
import dataclasses

from nova_actors.agents.swarm import Attempt
from nova_actors.errors import ReplyCut
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow.context import Context
from nova_ray.build.baseline import needs_more_than_wasi
from nova_ray.build.context import Leads
from nova_ray.build.edits import Editor
from nova_ray.build.guard import Guard
from nova_ray.build.prompts import Allowance, Brief
from nova_ray.build.replies import EditError
from nova_ray.build.state import Candidate
from nova_ray.build.tiers import Suite
from nova_ray.build.tree import Tree
from nova_ray.build.verdict import Stage, SuiteRun, Verdict, is_within, judge

QUICK_SUITE_SECONDS = 2

_trees: dict[str, Tree] = {}
_loading: dict[asyncio.AbstractEventLoop, asyncio.Lock] = collections.defaultdict(asyncio.Lock)


async def open_tree(context: Context, digest: str) -> Tree:
    """A worker's attempts share one copy of the snapshot."""
    async with _loading[asyncio.get_running_loop()]:
        if digest not in _trees:
            tree = Tree.open(await context.load(digest))
            _trees.clear()
            _trees[digest] = tree
        return _trees[digest]


def is_verified(candidate: Candidate | None) -> bool:
    return bool(candidate and candidate.verdict.verified)


@dataclasses.dataclass(frozen=True)
class Task:
    request: str
    suite: Suite
    stages: list[Stage]
    targets: list[str]
    guard: Guard
    budget: int
    window: int | None
    rounds: int

    async def attempt(self, context: Context, attempt: Attempt) -> Candidate | None:
        """The attempt's best candidate, or None if no reply held a usable edit."""

        async def tell(doing: str, **more: object) -> None:
            await context.note(f"attempt {attempt.number}", {"agent": attempt.agent.name, "doing": doing, **more})

        tree = await open_tree(context, self.suite.archive)
        failures = _failures(self.stages[-1].baseline, self.targets)
        best: Candidate | None = None
        feedback = outcome = model = ""
        distances = [len(self.targets)]
        for round_number in range(self.rounds):
            model = await context.choose_model(failed=model or None)
            allowance = Allowance.fit(ModelSpec.parse(model), self.window, self.budget)
            if allowance.small and round_number > 1 and distances[-1] >= min(distances[:-1]):
                break  # a small model whose repair gained nothing goes on repeating itself
            await tell(f"repairing ({outcome})" if round_number else "writing")
            leads = Leads(tree, self.guard, self.request, failures)
            try:
                tree = await self._edit(context, model, Brief(self.request, tree, leads, attempt, allowance, feedback))
            except EditError as error:
                feedback, outcome = f"Nothing in it was applied. {error}", str(error).partition("\n")[0]
                distances.append(distances[-1])
                await context.report_outcome(model, False)
                continue
            await tell("testing")
            verdict, run = await self._verify(context, tree)
            outcome = verdict.summary()
            await context.report_outcome(model, verdict.verified)
            if not best or verdict.verified or verdict.distance < best.verdict.distance:
                best = await _offer(context, attempt, tree, verdict)
            if not verdict.distance:
                break  # verified, or every target proved flaky, which no repair can change
            feedback = "\n".join(verdict.problems) or f"It was applied, and {outcome}."
            failures = _failures(run, [*verdict.regressed, *verdict.unfixed])
            distances.append(verdict.distance)
        await tell("verified" if is_verified(best) else f"gave up ({outcome})", finished=True)
        return best

    async def _edit(self, context: Context, model: str, brief: Brief) -> Tree:
        request, shown = brief.write()
        try:
            reply = await context.ask(dataclasses.replace(request, model=model))
        except ReplyCut:
            raise EditError("The reply was cut off before its end. Send a smaller edit.") from None
        return Editor(brief.tree, self.guard, shown).apply(reply.text)

    async def _verify(self, context: Context, tree: Tree) -> tuple[Verdict, SuiteRun]:
        """The targets first. Only a candidate that fixes them gets the whole suite, in a fresh sandbox."""
        first, last = self.stages[0], self.stages[-1]
        runs = [await self.suite.run(context, first, tree.changes)]
        baselines = [stage.baseline for stage in reversed(self.stages)]
        if first.tier != last.tier and any(map(needs_more_than_wasi, [*runs[0].details.values(), runs[0].problem])):
            runs = [await self.suite.run(context, last, tree.changes)]  # it uses what only the real Python has
        verdict = self._judge(baselines, runs, tree)
        if verdict.fixed and not verdict.problems:
            # Did the change do that, or do these tests flip by themselves? All attempts share these runs.
            rechecks = 4 - len(baselines) if last.baseline.seconds < QUICK_SUITE_SECONDS else 1
            baselines += await asyncio.gather(*(self.suite.run(context, last, {}, n) for n in range(rechecks)))
            if self._judge(baselines, runs, tree).verified:
                runs.append(await self.suite.run(context, last, tree.changes, 1))
            verdict = self._judge(baselines, runs, tree)
        return verdict, runs[-1]

    def _judge(self, baselines: list[SuiteRun], runs: list[SuiteRun], tree: Tree) -> Verdict:
        verdict = judge(baselines, runs, self.targets, self.guard)
        # Which files hold tests may only show once the change lets them be imported.
        verdict.problems += [f"The change edits tests, in {path}." for path in runs[-1].files if path in tree.changes]
        return verdict


async def _offer(context: Context, attempt: Attempt, tree: Tree, verdict: Verdict) -> Candidate:
    """Journal a candidate at once, so that a run which stops early can still show its best."""
    number, agent = attempt.number, attempt.agent.name
    candidate = Candidate(attempt=number, agent=agent, changes=dict(tree.changes), diff=tree.diff(), verdict=verdict)
    await context.note(
        f"candidate {number}", candidate.model_dump(exclude={"changes"}) | {"distance": verdict.distance}
    )
    return candidate


def _failures(run: SuiteRun, tests: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for test in tests:
        # A file that could not be loaded before may now fail test by test, and the other way round.
        related = (
            [test] if test in run.outcomes else [t for t in run.details if is_within(t, test) or is_within(test, t)]
        )
        found |= {name: run.details.get(name, "") for name in related} or {test: "This test no longer runs."}
    return found
