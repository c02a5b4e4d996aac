"""One attempt, on a worker: ask, edit, test, and repair from the failures."""

import asyncio
import collections
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence

from nova_actors.errors import BadOutput, ReplyCut
from nova_actors.teamwork.swarm import Attempt
from nova_actors.workflow.context import Context
from nova_memory.entries import Entry
from nova_ray.build.behaviour import Behaviour, observe
from nova_ray.build.context import Leads
from nova_ray.build.edits import Editor
from nova_ray.build.pace import Pace
from nova_ray.build.prompts import Allowance, Brief
from nova_ray.build.replies import EditError
from nova_ray.build.selection import Candidate
from nova_ray.build.taste import breaches
from nova_ray.build.tools import Desk
from nova_ray.build.verifier import Verifier, failures_of
from nova_ray.codemap import places
from nova_ray.codemap.tree import Tree

MAX_TURNS = 30
KEPT_TREES = 4  # a server has several builds going
REFUSAL = re.compile(r"(?s)[\s*]*(BLOCKED|DECLINE)[\s*]*:[\s*]*(.*)")

_trees: dict[str, Tree] = {}
_loading: dict[asyncio.AbstractEventLoop, asyncio.Lock] = collections.defaultdict(asyncio.Lock)


async def open_tree(context: Context, digest: str, changes: Mapping[str, bytes | None] | None = None) -> Tree:
    """An actor's attempts share one copy of the snapshot."""
    async with _loading[asyncio.get_running_loop()]:
        if digest not in _trees:
            tree = Tree.open(await context.load(digest))
            for oldest in list(_trees)[: 1 - KEPT_TREES]:
                del _trees[oldest]
            _trees[digest] = tree
        return Tree(_trees[digest].archive, changes or {})


def is_done(reply: str) -> bool:
    return reply.strip(" \n*`").startswith("DONE")


class Refusal(Exception):
    """The model's word for it, and its reason."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    candidate: Candidate | None
    """The attempt's best, if any reply held a usable edit."""
    summary: str
    refusal: str = ""
    pitfalls: Sequence[tuple[dict[str, list[str]], list[str]]] = ()
    """Each time that it broke tests: the places that it had changed, and those tests."""

    @property
    def verified(self) -> bool:
        return bool(self.candidate and self.candidate.verdict.verified)


@dataclasses.dataclass(frozen=True)
class Assignment:
    task: str
    request: str
    changes: dict[str, bytes | None]
    """The work that it starts from."""
    failures: dict[str, str]
    verifier: Verifier
    budget: int
    window: int | None
    rounds: int
    calls: int | None
    rules: Sequence[Entry] = ()

    async def attempt(self, context: Context, attempt: Attempt) -> Outcome | None:
        """None if the swarm had no call left for it."""

        tell = functools.partial(attempt.tell, context, task=self.task)
        model = await context.choose_model()
        pace = Pace(context, attempt.swarm, self.calls, (await context.spec_of(model)).small)
        if not await pace.may_start():
            return None
        start = tree = await open_tree(context, self.verifier.suite.archive, self.changes)
        failures, best, feedback, summary = self.failures, list[Candidate](), "", ""
        pitfalls = []
        for round_number in range(1, self.rounds + 1):
            allowance = Allowance.fit(await context.spec_of(model), self.window, self.budget)
            await tell(f"repairing ({summary})" if summary else "writing")
            leads, distance = Leads(tree, self.verifier.guard, self.request, failures), None
            try:
                tree = await self._edit(context, model, Brief(self.request, tree, leads, attempt, allowance, feedback))
                if tree.changes.keys() <= self.verifier.suite.new_tests.keys():
                    raise EditError("With that, nothing would differ from the code as it was.")
            except EditError as error:
                feedback, summary = f"It changed nothing. {error}", str(error).partition("\n")[0]
            except Refusal as refusal:
                word, reason = refusal.args
                await tell(summary := f"{'blocked' if word == 'BLOCKED' else 'declined'}: {reason}", finished=True)
                return Outcome(next(iter(best), None), summary, word)
            else:
                await tell("testing")
                candidate, failures = await self._try(context, attempt, start, tree)
                verdict = candidate.verdict
                if verdict.fixed and verdict.regressed and not verdict.problems:  # it looked right, and was not
                    pitfalls.append((places.changed(tree, tree.changed_since(start)), verdict.regressed))
                if not best or verdict.verified or verdict.distance < best[0].verdict.distance:
                    best = [candidate]  # journaled at once, so that a run which stops early can still show its best
                    shown = candidate.model_dump(include={"attempt", "diff", "verdict"})
                    await context.note(f"candidate {attempt.name}", shown | {"distance": verdict.distance})
                summary, distance = verdict.summary(), verdict.distance
                feedback = "\n".join(verdict.problems + verdict.contradicted) or f"It was applied, and {summary}."
            await context.report_outcome(model, distance == 0)
            # At 0 it is verified, or every target proved flaky, which no repair can change.
            if distance == 0 or round_number == self.rounds:
                await pace.finish(distance)
                break
            if not await pace.may_repair(distance):
                break
            model = await context.choose_model(failed=model)
        outcome = Outcome(next(iter(best), None), summary, pitfalls=pitfalls)
        approach = "" if allowance.small else attempt.approach
        await tell("verified" if outcome.verified else f"gave up ({summary})", finished=True, approach=approach)
        return outcome

    async def _edit(self, context: Context, model: str, brief: Brief) -> Tree:
        request, shown = brief.write()
        editor = Editor(brief.tree, self.verifier.guard, shown)
        room = brief.allowance.prompt_bytes - request.input_bound
        desk = Desk(context, editor, self.verifier.suite, self.verifier.stages[-1], room)
        tools = [] if brief.allowance.small or brief.shows_all(shown) else desk.tools()
        try:
            reply = await context.ask(dataclasses.replace(request, model=model), tools=tools, max_turns=MAX_TURNS)
            if refusal := REFUSAL.match(reply.text):
                raise Refusal(refusal[1], refusal[2].strip()[:2000])
            return editor.apply(reply.text, may_be_idle=editor.tree is not brief.tree or is_done(reply.text))
        except BadOutput as error:
            if editor.tree is not brief.tree:
                return editor.tree  # what it did with its tools may well be complete
            cut = "The reply was cut off before its end. Send a smaller edit."
            raise EditError(cut if isinstance(error, ReplyCut) else str(error)) from None

    async def _try(
        self, context: Context, attempt: Attempt, start: Tree, tree: Tree
    ) -> tuple[Candidate, dict[str, str]]:
        verifier = self.verifier
        verdict, run = await verifier.verify(context, tree)
        verdict.problems += breaches(self.rules, attempt.agent.name, start, tree)
        behaviour = Behaviour()
        if verdict.verified:
            behaviour = await observe(context, verifier.suite, verifier.stages[-1], verifier.guard, start, tree)
            verdict.contradicted = behaviour.contradicted
        candidate = Candidate(
            attempt=attempt.number,
            agent=attempt.agent.name,
            changes=dict(tree.changes),
            diff=tree.diff(),
            own_diff=tree.diff(start, hidden=True),
            verdict=verdict,
            behaviour=behaviour,
        )
        return candidate, failures_of(run, [*verdict.regressed, *verdict.unfixed]) or self.failures
