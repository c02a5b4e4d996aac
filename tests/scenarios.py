"""Seeded loads on a budget, judged by the mock provider's own meter."""

import asyncio
import contextlib
import random
import threading
import time
from dataclasses import dataclass

import nova_ray as nova
from tests.flows import Log, ledger_of, single
from tests.mock_model import Failure, Text

PRICES = {"input": 2, "output": 10}  # dollars for a million tokens
WORDS = ["plain words ", "ünïcödé ", "漢字の文章", "🙂🙃"]


@dataclass
class Outcome:
    metered: float
    """By the provider, in the unit of the cap."""
    counted: float
    cap: float
    calls: int
    exhausted: bool


def play(runtime, server, seed, *, faults=True, most_attempts=200):
    chance = random.Random(seed)
    attempts, longest = round(most_attempts ** chance.random()), chance.choice([5, 60, 400])
    max_tokens, text = chance.choice([longest, 1024, 4096]), chance.choice(WORDS) * chance.randint(1, 40)
    trouble = chance.choice([0.1, 0.4]) if faults else 0
    answering, lock = random.Random(seed), threading.Lock()

    def answer(_):
        with lock:
            roll, tokens, pause = answering.random(), answering.randint(1 + longest // 2, longest), answering.random()
            fault = answering.choice(
                [
                    Failure(429, headers={"retry-after-ms": 2}),
                    Failure(500, charged=True),
                    Failure(529),
                    Text("cut in the middle", tokens=tokens, broken=True),
                    Text("no usage", tokens=tokens, usage=False),
                ]
            )
        time.sleep(pause * 0.01)
        return fault if roll < trouble else Text("fine", tokens=tokens)

    model = server.model(answer, chance.choice(["openai", "openai", "anthropic", "ollama"]))
    in_money, level = chance.random() < 0.5, chance.choice(["run", "daily", "monthly", "agent"])
    read, written = 8 + (len(text) // 4 if text.isascii() else len(text.encode())), 1 + longest * 0.75
    calls = chance.choice([3, 20, 60, 150]) if faults else chance.choice([52, 80])
    cap = round(calls * (read * 2e-6 + written * 1e-5), 6) if in_money else int(calls * (read + written))
    caps = {"run": ("budget", "max_cost"), "agent": ("budget", "max_cost")}.get(
        level, (f"{level}_tokens", f"{level}_cost")
    )
    limit = {caps[in_money]: cap}
    agent = nova.Agent(name="LOAD", **limit) if level == "agent" else None
    given = {"budget": 10**9, "backoff": 0.001, "prices": {model.spec: PRICES}} | ({} if agent else limit)

    async def attempt(number, context):
        own = random.Random(f"{seed}/{number}")
        for _ in range(3 if faults else 1000):
            call = context.ask(text, max_tokens=max_tokens, on_text=len if own.random() < 0.3 else None)
            with contextlib.suppress(nova.ModelError, TimeoutError):
                await asyncio.wait_for(call, own.random() * 0.05 if own.random() < trouble / 2 else None)

    flow = single(attempt, Log, each=lambda _: range(attempts), agent=agent)
    run = runtime.start(
        flow, model=model.spec, settings=nova.ModelSettings(**given), project=f"project of {model.spec}"
    )
    if faults and chance.random() < 0.15:
        time.sleep(chance.random() * 0.1)
        with contextlib.suppress(nova.UsageError):
            runtime.runs.cancel(run.id)
    with contextlib.suppress(nova.RunPaused, nova.RunCancelled):
        run.result()
    ledger = ledger_of(runtime, run)
    dollars = sum(model.tokens[side] * PRICES[side] for side in PRICES) / 1e6
    metered, counted = (dollars, ledger.cost / 1e9) if in_money else (model.total, ledger.tokens())
    return Outcome(metered, counted, cap, len(model.requests), runtime.runs.status(run.id) == "out_of_budget")
