"""Typed requests to the embedded model: twenty topics for each of five schemas. Validity is scored, not truth."""

import datetime
from typing import Literal

from pydantic import BaseModel, Field

import nova_ray as nova
from bench import Row
from tests.flows import asking, ledger_of

TOPICS = (
    "tea, Paris, chess, rain, the moon, bread, jazz, trains, cats, Python, "
    "rivers, winter, coffee, books, bees, Tokyo, football, apples, glass, sleep"
)


class Opinion(BaseModel):
    sentiment: Literal["positive", "negative", "neutral"]
    stars: int = Field(ge=1, le=5)


class Event(BaseModel):
    title: str
    day: datetime.date
    free: bool
    price: float | None = None


class Task(BaseModel):
    name: str
    minutes: int = Field(gt=0)


class Plan(BaseModel):
    goal: str
    tasks: list[Task] = Field(min_length=1)


REQUESTS = [
    (Opinion, 'Rate this review: "I really enjoy {}."'),
    (Event, "Extract the event: a free talk about {} on 5 March 2027."),
    (Plan, "Make a plan of two tasks to learn about {}."),
    (list[str], "List three words related to {}."),
    (dict[str, int], "Give three words related to {}, each with its number of letters."),
]


def run(folder, options):
    async def ask_all(context):
        valid = 0
        for kind, prompt in REQUESTS:
            for topic in TOPICS.split(", "):
                try:
                    print(repr(await context.ask(prompt.format(topic), output=kind, max_tokens=256)))
                    valid += 1
                except nova.BadOutput as error:
                    print(error)
        return valid

    with nova.connect(home=folder) as runtime:
        started = asking(runtime, ask_all, model="local")
        valid = started.result().value
        yield Row("Valid objects from the embedded model, of 100", valid, target="100", met=valid == 100)
        yield Row("Model calls that they took", ledger_of(runtime, started).calls)
