"""Agents answer on their own, and argue only while they disagree."""

import collections
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, create_model

from nova_actors.agents.definition import Agent
from nova_actors.errors import BadOutput, OverLimit, UsageError
from nova_actors.teamwork.judge import prefer
from nova_actors.workflow.context import Context, together

Rule = Literal["majority", "weighted", "unanimous"]
MAX_AGENTS, MAX_ROUNDS, MAX_OPTIONS = 25, 10, 50
REPLY_TOKENS, SMALL_REASON_CHARS = 2048, 160


class Position(BaseModel):
    agent: str
    answer: str
    reason: str


class Round(BaseModel):
    kind: Literal["propose", "revise", "vote"]
    positions: list[Position]


class Decision(BaseModel):
    answer: str | None
    """None if the debate did not settle it."""
    outcome: Literal["consensus", "judged", "escalated"]
    reason: str = ""
    votes: dict[str, float] = {}
    dissent: list[Position] = []
    rounds: list[Round] = []


async def debate(
    context: Context,
    question: str,
    agents: Sequence[Agent],
    *,
    options: Sequence[str] = (),
    rule: Rule = "majority",
    weights: Mapping[str, float] | None = None,
    rounds: int = 2,
    judge: Agent | None = None,
    budget: int = 100_000,
) -> Decision:
    """Propose; then for each round critique, revise and vote; then ask the judge. Stops once the rule is met."""
    meeting = Meeting(question, agents, options, rule, weights or {}, rounds, judge)
    meeting.check()
    held, scope = list[Round](), context.capped("debate", budget)
    try:
        decision = await meeting.hold(scope, held)
    except OverLimit as limit:
        decision = meeting.decision(held, None, "escalated", str(limit))
    await context.note(f"debate of {scope.key}", {"question": question, "decision": decision})
    return decision


@dataclass(frozen=True)
class Meeting:
    question: str
    agents: Sequence[Agent]
    options: Sequence[str]
    rule: Rule
    weights: Mapping[str, float]
    rounds: int
    judge: Agent | None

    def check(self) -> None:
        names = {agent.name for agent in self.agents}
        problems = {
            "The question is empty. Say what is to be decided": not self.question.strip(),
            f"A debate takes 2 to {MAX_AGENTS} different agents": not 2 <= len(names) == len(self.agents) <= MAX_AGENTS,
            f"The rule is one of {', '.join(get_args(Rule))}": self.rule not in get_args(Rule),
            f"A debate takes 0 to {MAX_ROUNDS} rounds": not 0 <= self.rounds <= MAX_ROUNDS,
            f"Give 2 to {MAX_OPTIONS} options, or none": len(set(self.options)) == 1 or len(self.options) > MAX_OPTIONS,
            "Weights go with the weighted rule, and it with them": bool(self.weights) != (self.rule == "weighted"),
            "A weight is a number above 0, for an agent in the debate": not all(
                name in names and 0 < weight < math.inf for name, weight in self.weights.items()
            ),
            "The judge must not take part in the debate": bool(self.judge and self.judge.name in names),
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            raise UsageError(f"{problem}.")

    async def hold(self, context: Context, held: list[Round]) -> Decision:
        # With options, a revised answer is a vote already. Free answers seldom match word for word.
        kinds: list[Any] = ["propose", *(["revise"] if self.options else ["revise", "vote"]) * self.rounds]
        for kind in kinds:
            earlier = held[-1].positions if held else []
            asked = (context.delegate(a, _speak, *self._turn(kind, a, n, earlier)) for n, a in enumerate(self.agents))
            held.append(Round(kind=kind, positions=list(filter(None, await together(*asked)))))
            if not (votes := self._tally(held[-1].positions)):
                return self.decision(held, None, "escalated", "No agent gave a valid answer.")
            leader, total = next(iter(votes)), sum(map(self._weight, self.agents))
            if math.isclose(votes[leader], total) if self.rule == "unanimous" else votes[leader] > total / 2:
                return self.decision(held, leader, "consensus")
        if self.judge and self.rule != "unanimous" and len(votes) > 1:
            top = list(votes)[:2]
            if (better := await context.delegate(self.judge, prefer, self.question, *top)) is not None:
                return self.decision(held, top[better], "judged")
        return self.decision(held, None, "escalated", f"No answer met the {self.rule} rule.")

    def decision(self, held: list[Round], answer: str | None, outcome: Any, reason: str = "") -> Decision:
        last = held[-1].positions if held else []
        dissent = [position for position in last if answer is None or _key(position.answer) != _key(answer)]
        return Decision(
            answer=answer, outcome=outcome, reason=reason, votes=self._tally(last), dissent=dissent, rounds=held
        )

    def _turn(self, kind: str, agent: Agent, seat: int, earlier: list[Position]) -> tuple[str, dict[str, str]]:
        """The prompt, and the answers that it allows by what the model is to write for each."""
        choices = {option: option for option in self.options}
        if kind == "propose":
            return f"{self.question}\n\nReason briefly, then give your answer, as short as it can be.", choices
        ordered = earlier[seat:] + earlier[:seat]  # no answer is first for everybody
        if kind == "vote":
            choices = {
                str(n): answer for n, answer in enumerate({_key(p.answer): p.answer for p in ordered}.values(), 1)
            }
            listed = "\n".join(f"{number}. {answer}" for number, answer in choices.items())
            return f"{self.question}\n\n# Proposals\n{listed}\n\nVote for the best: answer with its number.", choices
        said = "\n".join(f"- {'You' if p.agent == agent.name else 'Another'}: {p.answer} ({p.reason})" for p in ordered)
        task = "As your reason, say where these answers go wrong. Then answer again. Change only if you are convinced."
        return f"{self.question}\n\n# Answers so far\n{said}\n\n{task}", choices

    def _weight(self, agent: Agent) -> float:
        return self.weights.get(agent.name, 1)

    def _tally(self, positions: list[Position]) -> dict[str, float]:
        """The leading answer first."""
        spelt: dict[str, str] = {}
        votes: dict[str, float] = collections.defaultdict(float)
        for position in positions:
            votes[spelt.setdefault(_key(position.answer), position.answer)] += self.weights.get(position.agent, 1)
        return dict(sorted(votes.items(), key=lambda vote: -vote[1]))


async def _speak(context: Context, prompt: str, choices: dict[str, str]) -> Position | None:
    """Only the field `answer` counts. An agent that cannot fill it in abstains."""
    literal: Any = Literal
    answer: Any = literal[tuple(choices)] if choices else (str, Field(min_length=1))
    # A small model rambles until it is cut off, unless its grammar stops it.
    reason: Any = (str, Field(max_length=SMALL_REASON_CHARS)) if (await context.settings())[0].small else str
    form = create_model("Answer", reason=reason, answer=answer)
    try:
        said: Any = await context.ask(prompt, output=form, max_tokens=REPLY_TOKENS)
    except BadOutput:
        return None
    assert context.agent
    return Position(agent=context.agent.name, answer=choices.get(said.answer, said.answer), reason=said.reason)


def _key(answer: str) -> str:
    return " ".join(answer.casefold().split()).rstrip(".!")
