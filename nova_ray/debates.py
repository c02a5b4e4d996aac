"""`nova debate` as a workflow."""

from typing import Any

from pydantic import BaseModel

from nova_actors.journal.ledger import UNCAPPED
from nova_actors.teamwork.debate import Decision, Meeting, debate
from nova_actors.workflow.context import Context
from nova_actors.workflow.graph import Workflow
from nova_ray.agents import agent_named, load_agents
from nova_ray.report import DEBATE


class Question(BaseModel):
    question: str
    project: str
    agents: list[str]
    options: list[str]
    rule: Any
    weights: dict[str, float]
    rounds: int
    judge: str | None
    decision: Decision | None = None

    def meeting(self) -> Meeting:
        known = load_agents(self.project)
        agents, judge = (
            [agent_named(known, name) for name in self.agents],
            self.judge and agent_named(known, self.judge),
        )
        weights = {name.upper(): weight for name, weight in self.weights.items()}
        return Meeting(self.question, agents, self.options, self.rule, weights, self.rounds, judge or None)


flow = Workflow(DEBATE, Question)


@flow.step(start=True)
async def decide(state: Question, context: Context) -> dict[str, Decision]:
    # The run's own budget is the cap, and running out of that can be resumed.
    return {"decision": await debate(context, **vars(state.meeting()), budget=UNCAPPED)}
