"""Budgets, rate limits, failures, routing and the cache."""

import asyncio
import contextlib
import itertools
import os
import signal
import threading
import time

import pytest
import ray

import nova_ray as nova
from nova_actors.budget.book import Book
from nova_actors.calling.breaker import Breaker
from nova_actors.calling.router import Router
from nova_actors.calling.similar import may_share
from nova_actors.journal import database
from nova_actors.journal.store import Store
from nova_actors.models.calls import Usage
from nova_actors.models.prices import list_price
from nova_actors.models.spec import ModelSpec
from nova_actors.models.wire.client import _retry_after
from tests import scenarios
from tests.flows import asking, ledger_of
from tests.mock_model import Failure, Text
from tests.projects import wait_until


def many(count, prompt="Question {}", **options):
    async def ask(context):
        calls = (context.ask(prompt.format(n), **{"max_tokens": 20} | options) for n in range(count))
        return [(reply.text, reply.cached) for reply in await asyncio.gather(*calls)]

    return ask


def settings(**values):
    return nova.ModelSettings(**{"backoff": 0.002} | values)


@pytest.mark.parametrize("seed", range(25))
def test_the_providers_meter_never_passes_a_cap(runtime, server, seed):
    outcome = scenarios.play(runtime, server, seed, most_attempts=60)
    assert outcome.metered <= outcome.counted + 1e-12 <= outcome.cap + 2e-12


@pytest.mark.parametrize("seed", range(6))
def test_a_hungry_run_uses_most_of_its_budget(runtime, server, seed):
    outcome = scenarios.play(runtime, server, seed, faults=False, most_attempts=60)
    assert outcome.exhausted
    assert 0.85 * outcome.cap <= outcome.metered <= outcome.cap


def test_a_run_warns_then_pauses_and_a_top_up_pays_nothing_twice(runtime, server, capsys):
    model = server.model("Paris")
    run = asking(runtime, many(200), model=model.spec, budget=2000)
    with pytest.raises(nova.RunPaused, match="of 2,000 tokens left"):
        run.result()
    warned = capsys.readouterr().err
    assert (warned.count(f"warning in run {run.id}"), warned.count(f"critical in run {run.id}")) == (1, 1)
    assert len(asking(runtime, many(200), run_id=run.id, budget=10_000).result().value) == 200
    assert (len(model.requests), ledger_of(runtime, run).tokens()) == (200, model.total)


def test_a_reply_that_the_budget_cuts_short_is_asked_for_again_after_a_top_up(runtime, server):
    model = server.model(Text("long", tokens=900))
    run = asking(runtime, many(1, max_tokens=1000), model=model.spec, budget=600)
    with pytest.raises(nova.RunPaused):
        run.result()
    assert model.total <= 600
    assert asking(runtime, many(1, max_tokens=1000), run_id=run.id, budget=5000).result().value == [("long", None)]


def test_concurrent_runs_share_a_projects_budget_even_after_pruning(runtime, server, tmp_path):
    model, daily = server.model("Paris"), settings(daily_tokens=3000)
    runs = [asking(runtime, many(200), model=model.spec, settings=daily, project=tmp_path) for _ in range(3)]
    for run in runs:
        with contextlib.suppress(nova.RunPaused):
            run.result()
    assert 2800 < model.total <= 3000
    runtime.runs.prune([run.id for run in runs])
    with pytest.raises(nova.RunPaused, match="project for today"):
        asking(runtime, many(50), model=model.spec, settings=daily, project=tmp_path).result()
    assert asking(runtime, many(1), model=model.spec, settings=daily, project=tmp_path / "other").result()


def test_a_lost_spend_book_is_rebuilt_from_the_journals(runtime, server, tmp_path):
    model = server.model("Paris")
    run = asking(runtime, many(5), model=model.spec, agent="ASKER")
    run.result()
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / run.id).symlink_to(runtime.store.folder(run.id))
    assert not (tmp_path / database.FILE).exists()
    [row] = Book(Store(tmp_path)).spend_by("agent", None, "")
    assert (row["agent"], row["calls"], row["input"] + row["output"]) == ("ASKER", 5, model.total)


def test_money_follows_the_price_list_and_an_unknown_price_is_an_error(runtime, server):
    listed = server.model("Paris", name="gpt-4o")
    run = asking(runtime, many(3), model=listed.spec, max_cost=1)
    run.result()
    assert ledger_of(runtime, run).cost == listed.tokens["input"] * 2500 + listed.tokens["output"] * 10_000
    unknown = server.model("Paris")
    with pytest.raises(nova.UsageError, match="no known price"):
        asking(runtime, many(1), model=unknown.spec, max_cost=1).result()
    assert unknown.requests == []
    price = list_price(ModelSpec.parse("anthropic:claude-sonnet-4-5"))
    assert price.of(Usage(300_000, 1000, cache_write=300_000)) <= price.bound(300_000, 1000) + 1


def test_a_server_that_ignores_the_reply_limit_gets_no_more_calls(runtime, server):
    async def twice(context):
        for _ in range(2):
            await context.ask("Hi", max_tokens=10)

    model = server.model(Text("long", tokens=500, obeys_limit=False))
    with pytest.raises(nova.ModelError, match="ignored the limit"):
        asking(runtime, twice, model=model.spec).result()
    assert len(model.requests) == 1


def test_a_killed_gateway_comes_back_and_its_calls_are_charged_in_full(runtime, server):
    release = threading.Event()
    model = server.model(lambda _: release.wait(60) and "Paris")
    run = asking(runtime, many(5), model=model.spec, settings=settings(tries=8))
    wait_until(lambda: len(model.requests) == 5)
    os.kill(ray.get(ray.get_actor("nova.gateway").__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)
    release.set()
    assert len(run.result().value) == 5
    assert ledger_of(runtime, run).tokens() >= model.total


@pytest.mark.parametrize(
    ("limits", "agent"),
    [
        ({"anthropic": {"requests_per_minute": 3}}, None),
        ({}, nova.Agent(name="SLOW", requests_per_minute=3)),
        ({}, nova.Agent(name="SLOWER", tokens_per_minute=120)),
    ],
)
def test_a_rate_limit_holds_calls_back_until_its_minute_has_passed(runtime, server, limits, agent):
    book = Book(runtime.store)

    def a_minute_passes():
        book.database.execute("UPDATE calls SET at = at - 61")

    a_minute_passes()
    model = server.model("Paris", "anthropic")
    run = asking(runtime, many(5), model=model.spec, settings=settings(limits=limits), agent=agent)
    wait_until(lambda: ledger_of(runtime, run).calls >= 3)
    time.sleep(0.2)
    assert len(model.requests) == 3
    a_minute_passes()
    assert len(run.result().value) == 5


@pytest.mark.parametrize(
    ("failure", "tries"),
    [
        *((Failure(status), 1) for status in (400, 401, 404)),
        (Failure(429, "insufficient_quota"), 1),
        *((Failure(status), 4) for status in (429, 500, 529)),
    ],
)
def test_a_permanent_failure_is_not_retried_and_retries_end(runtime, server, tmp_path, failure, tries):
    model = server.model(failure)
    with pytest.raises(nova.ModelError, match=model.spec):
        asking(runtime, many(1), model=model.spec, project=tmp_path).result()
    assert len(model.requests) == tries


def test_retry_after_is_read_in_each_of_its_forms():
    forms = [{"retry-after": "7"}, {"retry-after-ms": "250"}, {"retry-after": "soon"}, {"retry-after": "-3"}]
    assert [_retry_after(form) for form in forms] == [7, 0.25, 0, 0]
    assert _retry_after({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}) > 1e9


def test_an_outage_opens_the_breaker_and_calls_go_to_the_fallback(runtime, server, tmp_path):
    async def one_by_one(context):
        return [(await context.ask(f"Question {n}")).model for n in range(10)]

    down, spare = server.model(Failure(503)), server.model("Paris", "anthropic")
    chosen = settings(fallbacks=[spare.spec], tries=1, backoff=60)
    run = asking(runtime, one_by_one, model=down.spec, settings=chosen, project=tmp_path)
    assert (run.result().value, len(down.requests)) == ([spare.spec] * 10, 5)


def test_calls_with_no_fallback_outwait_a_slow_probe(runtime, server, tmp_path):
    numbers = itertools.count()
    model = server.model(lambda _: Failure(503) if next(numbers) < 6 else time.sleep(0.5) or "Paris")
    assert len(asking(runtime, many(20), model=model.spec, project=tmp_path).result().value) == 20


def test_a_cap_that_was_not_given_follows_the_settings_on_a_resume(runtime, server, tmp_path):
    model = server.model("Paris")
    run = asking(runtime, many(200), model=model.spec, settings=settings(budget=500), project=f"{tmp_path}/x/..")
    for budget in (500, 1000):
        with pytest.raises(nova.RunPaused, match=f"of {budget:,} tokens"):
            asking(runtime, many(200), run_id=run.id, settings=settings(budget=budget)).result()
    assert runtime.store.load(run.id).settings["project"] == str(tmp_path)


def test_an_open_breaker_lets_one_probe_through_and_closes_on_success(monkeypatch):
    breaker, now = Breaker(), [0]
    monkeypatch.setattr("nova_actors.calling.breaker.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for _ in range(5):
        breaker.record(OSError(), 10)
    assert breaker.wait_needed(10) == 10
    now[0] = 10
    assert [breaker.wait_needed(10), breaker.wait_needed(10)] == [0, 10]
    breaker.record(None, 10)
    assert breaker.wait_needed(10) == 0


def test_an_agents_class_picks_its_model_unless_the_run_names_one(runtime, server):
    fast, strong, named = (server.model(text) for text in ("fast", "strong", "named"))
    chosen, agent = settings(fast=[fast.spec], strong=[strong.spec]), nova.Agent(name="CLERK", model_class="fast")
    assert asking(runtime, many(1), settings=chosen, agent=agent).result().value == [("fast", None)]
    assert asking(runtime, many(1, model="strong"), settings=chosen, agent=agent).result().value == [("strong", None)]
    assert asking(runtime, many(1), settings=chosen, agent=agent, model=named.spec).result().value == [("named", None)]


@pytest.mark.parametrize(("cheap_succeeds", "favourite"), [(True, "openai:cheap"), (False, "openai:usual")])
def test_the_router_learns_the_cheapest_model_that_succeeds_and_escalates(tmp_path, cheap_succeeds, favourite):
    chosen = settings(fast=["openai:cheap"], standard=["openai:usual"], strong=["openai:best"])
    router = Router(Book(Store(tmp_path)).database, "project", chosen, "local", pinned=False)
    picks = []
    for _ in range(200):
        picks.append(model := router.choose("MARS", "standard", None))
        router.learn("MARS", model, cheap_succeeds or model != "openai:cheap")
    assert set(picks) == {"openai:cheap", "openai:usual"}
    assert picks.count(favourite) > 150
    assert [router.choose("MARS", "standard", f"openai:{name}") for name in ("cheap", "usual", "best")] == [
        f"openai:{name}" for name in ("usual", "best", "best")
    ]


def test_repeatable_calls_share_one_request_within_a_project_and_others_never_do(runtime, server, tmp_path):
    model = server.model("Paris")

    def cached(project, **options):
        run = asking(runtime, many(4, "Same", **options), model=model.spec, project=tmp_path / project)
        return [hit for _, hit in run.result().value]

    assert cached("a", repeatable=True) == [None, "exact", "exact", "exact"]
    assert cached("a", repeatable=True) == ["exact"] * 4
    assert len(model.requests) == 1
    assert cached("a") == [None] * 4
    assert cached("b", repeatable=True)[0] is cached("a", repeatable=True, system="Other")[0] is None

    async def sample(context):
        return await many(2, "Same", repeatable=True)(context.scope("attempt", sampling=True))

    assert asking(runtime, sample, model=model.spec, project=tmp_path / "a").result().value == [("Paris", None)] * 2


def test_similar_prompts_share_a_marked_reply_only_where_asked(runtime, server, tmp_path):
    async def ask(context):
        prompts = ["What is the capital of France?", "Please tell me the capital of France.", "How do bees make honey?"]
        found = [(await context.ask(prompt, similar=True)).cached for prompt in prompts]
        found.append((await context.ask("what is the capital of France", repeatable=True)).cached)
        found.append((await context.ask(prompts[1], similar=True, system="Other")).cached)
        return found + [(await context.ask("word " * 300 + end, similar=True)).cached for end in ("cats", "dogs")]

    run = asking(runtime, ask, model=server.model("Paris").spec, project=tmp_path)
    assert run.result().value == [None, "similar", None, None, None, None, None]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Add 12 and 13", "Add 12 and 14"),
        ("Give me three ideas", "Give me four ideas"),
        ("Is it safe to eat?", "Is it not safe to eat?"),
        ("It does work", "It doesn't work"),
        ("Compute a + b", "Compute a - b"),
        ("Is x < y?", "Is x > y?"),
        ("Ana pays Bo", "Bo pays Ana"),
        ("send it from ana to bo", "send it from bo to ana"),
        ("Sort it ascending", "Sort it descending"),
        ("Weather in Oslo", "Weather in Bergen"),
    ],
)
def test_prompts_that_differ_where_it_counts_never_share(one, other):
    assert may_share(one, f"{one}  ")
    assert not may_share(one, other)
