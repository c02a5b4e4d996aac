"""What a debate adds over a plain vote, on the embedded model, for seeded two-step sums with four options.

For each question, the vote draws independent answers until it has spent about as many tokens as the debate did.
"""

import collections
import random

from pydantic import BaseModel

import nova_ray as nova
from bench import Row

AGENTS = [nova.Agent(name=f"solver{number}") for number in range(3)]


def questions(count):
    chance = random.Random(0)
    for _ in range(count):
        boxes, each, gone = chance.randint(3, 12), chance.randint(6, 19), chance.randint(5, 17)
        text = f"A shop has {boxes} boxes of {each} pens, and sells {gone} pens. How many pens are left?"
        answer = boxes * each - gone
        options = [str(answer + error) for error in chance.sample([0, gone, 2 * gone, each + 100], 4)]
        yield text, [*dict.fromkeys(options)], str(answer)


class Ask(BaseModel):
    question: str
    options: list[str]
    rounds: int
    first: list[str] = []
    answer: str = ""


flow = nova.Workflow("ask", Ask)


@flow.step(start=True)
async def ask(state: Ask, context: nova.Context) -> dict:
    decision = await nova.debate(context, state.question, AGENTS, options=state.options, rounds=state.rounds)
    first = [position.answer for position in decision.rounds[0].positions]
    return {"first": first, "answer": decision.answer or next(iter(decision.votes), "")}


def run(folder, options):
    right, spent = collections.Counter(), collections.Counter()
    with nova.connect(home=folder, project=folder) as runtime:

        def hold(question, choices, rounds):
            state = (
                started := runtime.start(flow, Ask(question=question, options=choices, rounds=rounds), model="local")
            ).result()
            return state, runtime.store.load(started.id).ledger.tokens()

        for question, choices, answer in questions(options.questions):
            debated, allowed = hold(question, choices, 1)
            votes, used = [], 0
            while used < allowed * 0.7:  # answers come three at a time, so this ends near the debate's total
                sampled, tokens = hold(question, choices, 0)
                votes, used = votes + sampled.first, used + tokens
            voted = collections.Counter(votes).most_common(1)[0][0] if votes else None
            right.update(debate=debated.answer == answer, vote=voted == answer)
            spent.update(debate=allowed, vote=used)
            print(question, answer, debated.first, debated.answer, votes, flush=True)
    yield Row(f"right, of {options.questions}: debate against vote", right["debate"], right["vote"])
    yield Row("tokens in all: debate against vote", spent["debate"], spent["vote"])
