"""Model calls and their budget, through the public API and real Ray."""

import asyncio

import pytest
from pydantic import BaseModel

import nova_ray as nova
from nova_actors.models.local.weights import Checkpoint, ensure_weights
from tests.mock_model import Failure, Text

TINY = Checkpoint("SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", 0.3)


class Chat(BaseModel):
    calls: int = 1
    prefill: str = ""
    replies: list[tuple[str, bool]] = []


chat = nova.Workflow("chat", Chat)


@chat.step(start=True)
async def ask(state, context):
    requests = [
        nova.Request(f"{n}. What is the capital of France?", prefill=state.prefill, max_tokens=20, temperature=0)
        for n in range(state.calls)
    ]
    return {"replies": [(reply.text, reply.complete) for reply in await asyncio.gather(*map(context.ask, requests))]}


def ledger(runtime, run):
    return runtime.store.load(run.id).ledger


def test_parallel_calls_never_pass_the_budget_and_a_top_up_pays_nothing_twice(runtime, server):
    model = server.model("Paris")
    run = runtime.start(chat, Chat(calls=100), model=model.spec, budget=1000)
    with pytest.raises(nova.RunPaused, match="of 1,000 tokens left"):
        run.result()
    assert 850 <= model.total <= 1000
    assert len(runtime.start(chat, run_id=run.id, budget=10_000).result().replies) == 100
    spent = ledger(runtime, run)
    assert (len(model.requests), spent.input + spent.output, spent.open) == (100, model.total, {})


def test_a_reply_without_usage_costs_its_whole_reservation(runtime, server):
    model = server.model(Text("Par", finish="length", usage=False))
    run = runtime.start(chat, Chat(), model=model.spec)
    assert run.result().replies == [("Par", False)]
    assert ledger(runtime, run).unconfirmed > model.total


def test_a_passing_failure_is_retried(runtime, server):
    answers = iter([Failure(429), Failure(500), "Paris"])
    run = runtime.start(chat, Chat(), model=server.model(lambda _: next(answers)).spec)
    assert run.result().replies == [("Paris", True)]


@pytest.mark.parametrize(
    ("failure", "tries"),
    [(Failure(400), 1), (Failure(401), 1), (Failure(429, "insufficient_quota"), 1), (Failure(503), 4)],
)
def test_a_permanent_failure_is_not_retried_and_retries_end(runtime, server, failure, tries):
    model = server.model(failure)
    with pytest.raises(nova.NovaError, match=model.spec):
        runtime.start(chat, Chat(), model=model.spec).result()
    assert len(model.requests) == tries


def test_a_real_model_is_downloaded_converted_and_served(runtime):
    run = runtime.start(chat, Chat(prefill="The capital of France is"), model=f"local:{ensure_weights(TINY)}")
    assert run.result().replies[0][0].startswith("The capital of France is Paris")
    spent = ledger(runtime, run)
    assert (spent.input > 0, spent.output > 0, spent.unconfirmed) == (True, True, 0)
