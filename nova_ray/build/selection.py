"""Chooses among verified candidates: by agreement on further inputs, then by a judge, then the smaller diff."""

from collections.abc import Sequence

from pydantic import BaseModel

from nova_actors.agents.definition import Agent
from nova_actors.teamwork.judge import prefer
from nova_actors.workflow.context import Context
from nova_ray.build.behaviour import Behaviour
from nova_ray.build.text import fenced, safe, shorten
from nova_ray.build.verdict import Verdict

JUDGED_CHARS = 20_000


class Candidate(BaseModel):
    attempt: int | None = None
    """None for one that is merged from several tasks."""
    agent: str = ""
    changes: dict[str, bytes | None]
    """Against the snapshot. None is a file that is deleted."""
    diff: str
    own_diff: str = ""
    """Against the work that its task started from."""
    verdict: Verdict
    behaviour: Behaviour = Behaviour()
    chosen_because: str = ""


def support(candidate: Candidate, among: Sequence[Candidate]) -> int:
    """How many behave just as it does, itself included."""
    return sum(candidate.behaviour.agreement(other.behaviour) == 1 for other in among)


def is_settled(verified: Sequence[Candidate]) -> bool:
    """Whether more candidates are unlikely to change the choice."""
    if any(not candidate.behaviour.results for candidate in verified):
        return True  # there is nothing to compare them on
    most = max((support(candidate, verified) for candidate in verified), default=0)
    return most - (len(verified) - most) >= 2


async def choose(context: Context, verified: Sequence[Candidate], request: str, judge: Agent | None) -> Candidate:
    def standing(candidate: Candidate) -> tuple[float, ...]:
        behaviour = candidate.behaviour
        closeness = round(sum(behaviour.agreement(other.behaviour) for other in verified), 6)
        errors = sum(result.startswith("!") for result in behaviour.results.values())
        varies = len(set(behaviour.results.values())) > 1  # a constant is the simplest way to suit a weak test
        return -behaviour.missed, varies, support(candidate, verified), closeness, -errors

    top = max(map(standing, verified))
    tied = sorted((c for c in verified if standing(c) == top), key=lambda c: (len(c.diff), c.attempt or 0))
    winner, reasons = tied[0], []
    if len(verified) > 1 and winner.behaviour.results:
        inputs = len(winner.behaviour.results)
        reasons.append(f"{support(winner, verified)} of {len(verified)} that passed agree on {inputs} further inputs")
    if rival := next((candidate for candidate in tied if candidate.diff != winner.diff), None):
        diffs = (fenced(safe(shorten(candidate.own_diff, JUDGED_CHARS)), "diff") for candidate in (winner, rival))
        question = f"Two changes pass the tests for this request.\n\n{safe(request)}"
        better = await context.delegate(judge, prefer, question, *diffs) if judge else None
        winner = rival if better else winner
        reasons.append("its diff is the smallest" if better is None else "the judge preferred it in both orders")
    return winner.model_copy(update={"chosen_because": ", and ".join(reasons) or "it passed first"})
