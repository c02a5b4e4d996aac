"""One answer in a conversation, as a workflow: from an agent, a debate or a swarm."""

from pydantic import BaseModel

from nova_actors.agents.definition import Agent
from nova_actors.errors import ModelError, ReplyCut
from nova_actors.journal.ledger import UNCAPPED
from nova_actors.models.calls import Message
from nova_actors.teamwork.debate import debate
from nova_actors.teamwork.judge import prefer
from nova_actors.teamwork.swarm import Attempt, swarm
from nova_actors.workflow.context import Context, together
from nova_actors.workflow.graph import Workflow
from nova_ray.agents import agent_named, load_agents
from nova_ray.report import CHAT
from nova_ray.talk import DEBATERS, JUDGE, Turn

TEAMS = {"debate": [*DEBATERS, JUDGE], "swarm": ["MARS", JUDGE]}
ATTEMPTS = 4
TALK = "Here you are in a conversation, and cannot see or change files unless they are quoted."


class Chat(BaseModel):
    to: str
    project: str
    turns: list[Turn]
    system: str
    max_tokens: int
    temperature: float | None
    answer: str | None = None
    cut: bool = False

    def speakers(self) -> list[Agent]:
        known = load_agents(self.project)
        return [agent_named(known, name) for name in TEAMS.get(self.to.lower(), [self.to])]

    @property
    def transcript(self) -> str:
        earlier = [f"{turn.role}: {turn.text}" for turn in self.turns[:-1]]
        return "\n\n".join(filter(None, [self.system, *earlier, self.turns[-1].text]))


flow = Workflow(CHAT, Chat)


@flow.step(start=True)
async def answer(chat: Chat, context: Context) -> dict[str, object]:
    *agents, last = chat.speakers()
    if chat.to.lower() == "debate":
        return {"answer": await _debated(context, chat, agents, last)}
    if chat.to.lower() == "swarm":
        return {"answer": await _best_of_several(context, chat, agents, last)}
    try:
        return {"answer": await _say(context.acting_as(last), chat, shown=True)}
    except ReplyCut as cut:
        return {"answer": cut.text, "cut": True}


async def _say(context: Context, chat: Chat, *, shown: bool) -> str:
    assert context.agent
    reply = await context.ask(
        chat.turns[-1].text,
        system="\n\n".join(filter(None, [context.agent.prompt.strip(), TALK, chat.system])),
        history=[Message(turn.role, turn.text) for turn in chat.turns[:-1]],
        tools=[],
        max_tokens=chat.max_tokens,
        temperature=chat.temperature,
        on_text=context.show if shown else None,
    )
    return reply.text


async def _debated(context: Context, chat: Chat, agents: list[Agent], judge: Agent) -> str:
    decision = await debate(context, chat.transcript, agents, judge=judge, budget=UNCAPPED)
    others = decision.rounds[-1].positions if decision.answer is None and decision.rounds else decision.dissent
    opening = (
        "The agents did not agree." if decision.answer is None else decision.answer + "\n\nDissent:" * bool(others)
    )
    return "\n".join([opening, *(f"- {each.agent}: {each.answer} ({each.reason})" for each in others)])


async def _best_of_several(context: Context, chat: Chat, agents: list[Agent], judge: Agent) -> str:
    """Nothing here can be tested, so the judge compares the answers in pairs. In a tie the more common one stays."""

    async def attempt(context: Context, _: Attempt) -> str:
        return await _say(context, chat, shown=False)

    async def better(pair: list[str]) -> str:
        return pair[(len(pair) > 1 and await prefer(context.acting_as(judge), chat.transcript, *pair)) or 0]

    texts = [
        each.value for each in await swarm(context, attempt, bool, attempts=ATTEMPTS, agents=agents, budget=UNCAPPED)
    ]
    if not (left := sorted(dict.fromkeys(texts), key=texts.count, reverse=True)):
        raise ModelError("No attempt gave an answer.")
    while len(left) > 1:
        left = await together(*(better(left[at : at + 2]) for at in range(0, len(left), 2)))
    return str(left[0])
