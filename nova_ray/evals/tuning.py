"""Looks for a better prompt on half of a suite's cases, and proposes it only if it wins on the other half."""

from typing import Any

from pydantic import BaseModel

from nova_actors.agents.definition import Agent
from nova_actors.errors import BadOutput
from nova_actors.journal.values import digest
from nova_actors.workflow.context import Context, together
from nova_actors.workflow.graph import Workflow
from nova_ray.evals.scorers import Output, Score, score
from nova_ray.evals.suite import Case, Suite
from nova_ray.evals.workflow import answer
from nova_ray.flowfile.expressions import render
from nova_ray.grading.noise import Estimate
from nova_ray.report import TUNING

LEAST_CASES, SHOWN_FAILURES = 8, 5
RISK = 0.05
ANGLES = (
    "Say exactly what form the answer takes.",
    "Make it shorter and plainer.",
    "Add the rule that the failures lack.",
    "Add one made-up example.",
)

Tries = list[list[tuple[Output, Score]]]


class Tuning(BaseModel):
    file: str
    suite: Suite
    agent: Agent | None
    variants: list[str]
    """The user's. With none, the model writes some."""
    scores: dict[str, float] = {}
    best: str | None = None
    gain: list[float] = []
    """On the cases that were held out: the mean, and the least that it is likely to be."""

    @property
    def present(self) -> str:
        return self.suite.target.system or (self.agent.prompt if self.agent else "")

    def half(self, number: int) -> list[Case]:
        return sorted(self.suite.cases, key=lambda case: digest(case["id"]))[number::2]


flow = Workflow(TUNING, Tuning)


async def _tries(context: Context, tuning: Tuning, prompt: str, cases: list[Case]) -> Tries:
    async def one(scope: Context, case: Case) -> tuple[Output, Score]:
        output = await answer(scope, tuning.suite.target.model_copy(update={"system": prompt}), tuning.agent, case)
        return output, await score(scope, tuning.suite.scorers, case, output)

    within, repeats = context.scope(f"prompt-{digest(prompt)}"), tuning.suite.repeats
    done = await together(*(one(within.scope("try"), case) for case in cases for _ in range(repeats)))
    return [done[first : first + repeats] for first in range(0, len(done), repeats)]


def _values(tries: Tries) -> list[list[float]]:
    return [[scored.value for _, scored in case] for case in tries]


async def _variant(context: Context, present: str, failures: list[str], angle: str) -> str:
    task = "Write a better system prompt for the task in general, copying none of these inputs. Answer with it alone."
    parts = [f"# A system prompt\n{present or '(none)'}", "# Where it fails", *failures, f"# Your job\n{task} {angle}"]
    try:
        return (await context.ask("\n\n".join(parts), model="strong", max_tokens=1024)).text.strip()
    except BadOutput:
        return ""


@flow.step(start=True)
async def search(tuning: Tuning, context: Context) -> dict[str, Any]:
    cases, variants = tuning.half(0), tuning.variants
    tried = {tuning.present: (first := await _tries(context, tuning, tuning.present, cases))}
    failures = [
        f"Input: {render('{{ input }}', case)[:500]}\nAnswer: {output.text[:500]}\nProblem: {scored.reason}"
        for case, (output, scored) in zip(
            cases, (min(each, key=lambda pair: pair[1].value) for each in first), strict=True
        )
        if scored.value < 1
    ][:SHOWN_FAILURES]
    if failures and not variants:
        variants = await together(*(_variant(context, tuning.present, failures, angle) for angle in ANGLES))
    for prompt in (prompt for prompt in variants if prompt and prompt not in tried):
        tried[prompt] = await _tries(context, tuning, prompt, cases)
    scores = {prompt: Estimate.of(_values(tries)).mean for prompt, tries in tried.items()}
    return {"scores": scores, "best": best if (best := max(scores, key=scores.__getitem__)) != tuning.present else None}


@flow.step
async def confirm(tuning: Tuning, context: Context) -> dict[str, Any]:
    """The prompt is for other inputs than these, so here the spread between cases counts as noise too."""
    old, new = [
        _values(await _tries(context, tuning, prompt, tuning.half(1))) for prompt in (tuning.present, tuning.best or "")
    ]
    gain = Estimate.of([[(sum(after) - sum(before)) / len(after) for before, after in zip(old, new, strict=True)]])
    return {"gain": [gain.mean, gain.interval(RISK)[0]]}


flow.edge(search, confirm, when=lambda tuning: tuning.best is not None)
