"""Whether budgets hold under load, faults and kills, and what a call through one costs."""

import asyncio
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import threading
import time
import urllib.request

import ray

import nova_ray as nova
from bench import Row, at_most
from tests import scenarios
from tests.flows import asking
from tests.mock_model import MockServer, Text
from tests.projects import wait_until

PROMPT = "Summarise the following text in one line. " * 10
INSTANT = (
    "from tests.mock_model import *; s = MockServer(); s.model('fine', name='m'); print(s.url, flush=True); input()"
)


def crowd(count, max_tokens=200):
    async def ask(context):
        return len(await asyncio.gather(*(context.ask(f"{n} {PROMPT}", max_tokens=max_tokens) for n in range(count))))

    return ask


def slow(_):
    time.sleep(random.uniform(0.02, 0.1))
    return Text("fine", tokens=150)


def peer_model(url, name):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none"))


def overshoot(runtime, server):
    """200 agents at once under one cap of 10,000 tokens. pydantic-ai's share one usage object."""
    from pydantic_ai import Agent, RunUsage, UsageLimitExceeded, UsageLimits

    cap, ours, theirs = 10_000, server.model(slow), server.model(slow)
    with contextlib.suppress(nova.RunPaused):
        asking(runtime, crowd(200), model=ours.spec, budget=cap).result()

    async def load():
        agent, usage = Agent(peer_model(server.url, theirs.spec.partition(":")[2])), RunUsage()
        options = {"usage_limits": UsageLimits(total_tokens_limit=cap, request_limit=None), "usage": usage}

        async def one(n):
            with contextlib.suppress(UsageLimitExceeded):
                await agent.run(f"{n} {PROMPT}", model_settings={"max_tokens": 200}, **options)

        await asyncio.gather(*map(one, range(200)))

    asyncio.run(load())
    over = [max(model.total - cap, 0) for model in (ours, theirs)]
    return Row("Tokens over a cap of 10,000, against pydantic-ai", *over, target="0", met=over[0] == 0)


async def median_ms(call, count=500):
    times = []
    for number in range(count + 50):
        started = time.perf_counter()
        await call(number)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[50:])


def overhead(folder):
    """Against a mock in a process of its own, less the time of a bare HTTP request to it."""
    import aiohttp
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest

    with subprocess.Popen(
        [sys.executable, "-c", INSTANT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as mock:
        url = mock.stdout.readline().strip()
        os.environ["OPENAI_BASE_URL"] = f"{url}/v1"

        async def others():
            body, model = (
                {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": PROMPT}]},
                peer_model(url, "m"),
            )
            async with aiohttp.ClientSession() as session:

                async def bare(_):
                    await (await session.post(f"{url}/v1/chat/completions", json=body)).read()

                return await median_ms(bare), await median_ms(
                    lambda _: model_request(
                        model, [ModelRequest.user_text_prompt(PROMPT)], model_settings={"max_tokens": 9}
                    )
                )

        with nova.connect(home=folder / "overhead") as runtime:
            wait_until(lambda: _answers(runtime.local.dashboard))  # it is still starting, on one of two cores

            def ours(**settings):
                timed = lambda context: median_ms(lambda n: context.ask(f"{n} {PROMPT}"))  # noqa: E731
                return asking(runtime, timed, model="openai:m", settings=nova.ModelSettings(**settings)).result().value

            plain, capped = ours(), ours(daily_tokens=10**9)
            bare, peer = asyncio.run(others())
        mock.communicate("\n")
    yield at_most("Added to a call at p50, journal included (ms)", plain - bare, 5)
    yield at_most("The same under a project cap (ms)", capped - bare, 5)
    yield Row("Added by pydantic-ai's direct API, with no journal or cap (ms)", peer - bare)


def _answers(url):
    with contextlib.suppress(OSError):
        return urllib.request.urlopen(url).status == 200


def in_flight(runtime, server):
    everyone = threading.Barrier(1000)

    def answer(_):
        with contextlib.suppress(threading.BrokenBarrierError):
            everyone.wait(30)
        return "fine"

    asking(runtime, crowd(1000), model=server.model(answer).spec, budget=10**7).result()
    return Row("Calls in flight at once", 0 if everyone.broken else 1000, target=">= 1000", met=not everyone.broken)


def killed(runtime, server, seed):
    """Kill the gateway or the owner in mid-run, resume until the budget is gone, and read the provider's meter."""
    chance, model, cap = random.Random(seed), server.model(slow), 40_000

    def start():
        return asking(runtime, crowd(400), model=model.spec, budget=cap, run_id=f"killed-{seed}")

    actor = ray.get_actor("nova.gateway") if seed % 2 else runtime.owner.handle
    pid = ray.get(actor.__ray_call__.remote(lambda _: os.getpid()))
    run, calls = start(), chance.randint(1, 100)
    wait_until(lambda: len(model.requests) >= calls)
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(nova.NovaError):
        run.result()
    with contextlib.suppress(nova.RunPaused):
        start().result()
    assert runtime.runs.status(run.id) == "out_of_budget"
    return model.total > cap


def run(folder, options):
    server = MockServer()
    os.environ.update(server.env)
    with nova.connect(home=folder / "home", project=folder, echo=False) as runtime:
        yield overshoot(runtime, server)
        yield in_flight(runtime, server)
        played = [scenarios.play(runtime, server, seed) for seed in range(options.scenarios)]
        print(f"{sum(o.calls for o in played)} calls; {sum(o.exhausted for o in played)} scenarios ran out of budget")
        over = sum(outcome.metered > outcome.cap + 1e-12 for outcome in played)
        yield Row(f"Scenarios over their cap, of {len(played):,}", over, target="0", met=over == 0)
        hungry = [scenarios.play(runtime, server, seed, faults=False) for seed in range(options.scenarios // 10)]
        least = min(outcome.metered / outcome.cap for outcome in hungry)
        yield Row(
            f"Least share of its budget that a hungry run used, of {len(hungry)}",
            least,
            target=">= 0.85",
            met=least >= 0.85,
        )
        over = sum(killed(runtime, server, seed) for seed in range(20))
        yield Row("Runs over their cap, of 20 with the gateway or owner killed", over, target="0", met=over == 0)
    yield from overhead(folder)
    server.shutdown()
