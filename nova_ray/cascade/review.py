"""Reviewers read the change against the original request. They see no plan and no author."""

from pydantic import BaseModel, Field

from nova_actors.errors import BadOutput
from nova_actors.memory.briefing import line
from nova_actors.workflow.context import Context, together
from nova_ray.build.text import fenced
from nova_ray.cascade.crew import Crew
from nova_ray.cascade.reading import allowance, consider, current_tree
from nova_ray.cascade.state import Build

BREACH = "It breaks a rule of the user's."


class Review(BaseModel):
    findings: list[str] = Field(description="What must change before this ships, each with its place. Often none.")
    accept: bool


class RuledReview(Review):
    broken_rules: list[int] = Field(description="The numbers of the rules to check that the change breaks.")


async def review(context: Context, build: Build) -> list[str] | None:
    """What the reviewers hold against the winner. None if one of them gave no verdict, and none objected."""
    crew = Crew(build)
    reviewers = {(agent := crew.able(needs)).name: agent for needs in ("review", *build.plan.reviews)}
    asked = (crew.ask(context.scope(name), "SATURN", agent, "review", _read) for name, agent in reviewers.items())
    verdicts = await together(*asked)
    findings = [
        f"{name}: {finding}" for name, found in zip(reviewers, verdicts, strict=True) for finding in found or []
    ]
    return findings or (None if None in verdicts else [])


async def _read(context: Context, build: Build) -> list[str] | None:
    diff, room = (
        (await current_tree(context, build)).diff(hidden=True),
        (await allowance(context, build)).prompt_bytes // 2,
    )
    pieces, findings = [diff[start : start + room] for start in range(0, len(diff), room)], list[str]()
    rules = dict(enumerate(build.rules_to_review, 1))
    listed = [f"{number}. {line(entry).removeprefix('- ')}" for number, entry in rules.items()]
    for number, piece in enumerate(pieces, 1):
        title = (
            "The change" if len(pieces) == 1 else f"The change, part {number} of {len(pieces)}. Judge only this part"
        )
        parts = {title: fenced(piece, "diff"), "Request": build.brief, "Rules to check": "\n".join(listed)}
        parts["Your job"] = "The tests pass. Review the change."
        try:
            verdict = await consider(context, build, parts, RuledReview if rules else Review)
        except BadOutput:
            return findings or None
        broken = [
            f"{BREACH} {listed[n - 1].partition(' ')[2]}" for n in rules if n in getattr(verdict, "broken_rules", ())
        ]
        if broken or not verdict.accept:
            findings += broken + verdict.findings or ["It does not do what was asked."]
    return findings
