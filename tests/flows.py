"""Small workflows for tests."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel

import nova_ray as nova


class Log(BaseModel):
    n: int = 0
    log: Annotated[list[str], nova.append] = []


def tally(path, word="x"):
    """A side effect that shows how often it happened."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, f"{word}\n".encode())
    os.close(descriptor)
    return word


def tallies(path):
    return Path(path).read_text().split() if Path(path).exists() else []


def single(function, state=Log, **options):
    flow = nova.Workflow("single", state)
    flow.step(function, name="only", start=True, **options)
    return flow


def counter(limit, text="x"):
    async def bump(state):
        return {"n": state.n + 1, "log": [text]}

    flow = nova.Workflow("count", Log)
    flow.step(bump, start=True)
    flow.edge(bump, bump, when=lambda state: state.n < limit)
    return flow


def chain(*functions, state=Log, name="chain"):
    flow = nova.Workflow(name, state)
    for place, function in enumerate(functions):
        flow.step(function, start=not place)
        if place:
            flow.edge(functions[place - 1], function)
    return flow


class Answers(BaseModel):
    value: Any = None


def asking(runtime, function, **options):
    """Start a run whose one step awaits `function(context)`."""

    async def step(state, context):
        return {"value": await function(context)}

    agent = options.pop("agent", None)
    return runtime.start(single(step, Answers, agent=agent), **options)


def ledger_of(runtime, run):
    return runtime.store.load(run.id).ledger
