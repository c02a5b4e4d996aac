"""A server under load, and `nova build` with `nova up` running. The model is a mock."""

import asyncio
import contextlib
import json
import statistics
import threading
import time

import aiohttp
import numpy as np
import psutil

from bench import Row, at_most, timings
from tests.mock_model import MockServer
from tests.projects import CALC, FIX, WRONG, Nova, repository, write
from tests.serving import Served

ATTEMPTS, RUNS, CLIENTS, STEPS, REPLY_SECONDS = 1000, 100, 200, 15, 2
LOOP = f"""
version: 1
name: loop
state: {{text: {{type: string}}}}
nodes: {{ask: {{type: model, prompt: Go on, save: text, start: true}}}}
edges: [{{from: ask, to: ask, max_visits: {STEPS}}}]
"""


def megabytes(served):
    """Of the server and all of Ray, with shared pages counted once."""
    total, parent = 0, psutil.Process(served.process.pid)
    for process in (parent, *parent.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def swarm(served, server):
    """No reply comes until all the attempts are waiting for theirs."""
    together, sizes = threading.Barrier(ATTEMPTS, lambda: sizes.append(megabytes(served)), 300), []
    model = server.model(lambda _: FIX if together.wait() == 0 else WRONG)
    repo = repository(served.folder / "repo", CALC | {"nova.toml": "rounds = 1"})
    order = {"kind": "build", "request": "Fix add", "project": str(repo), "model": model.spec, "plan": False}
    started = time.perf_counter()
    run = served.outcome(served("POST", "/api/runs", order | {"attempts": ATTEMPTS, "budget": 10**9}))
    assert run["status"] == "verified" and len(model.requests) == ATTEMPTS, run["reason"]
    yield Row(f"{ATTEMPTS:,} attempts at once: seconds", time.perf_counter() - started)
    yield at_most(f"{ATTEMPTS:,} attempts at once: MB", max(*sizes, megabytes(served)), 3000)


async def streams(served, server):
    """Half the clients use WebSocket. A delay runs from a record's time in the journal to its arrival."""
    connected, spread = threading.Event(), np.random.default_rng(0)
    model = server.model(lambda _: (connected.wait(300) and time.sleep(spread.uniform(0, 2 * REPLY_SECONDS))) or "On")
    write(served.folder, {"loop.yaml": LOOP})
    ready, delays = [], []

    async def texts(run_id, by_socket):
        if by_socket:
            async with session.ws_connect(f"/api/runs/{run_id}/events") as socket:
                async for message in socket:
                    yield message.data
        else:
            async with session.get(f"/api/runs/{run_id}/events") as response:
                async for line in response.content:
                    if line.startswith(b"data: "):
                        yield line[6:]

    async def listen(run_id, by_socket):
        ids = []
        async for text in texts(run_id, by_socket):
            if (event := json.loads(text))["kind"] == "end":
                return ids, event
            ids.append(event["id"])
            if event["id"] == 0:
                ready.append(time.time())
                if len(ready) == CLIENTS:
                    connected.set()
            elif connected.is_set() and event["time"] / 1e6 > ready[-1]:
                delays.append(time.time() - event["time"] / 1e6)

    async def start():
        async with session.post(
            "/api/runs", json={"kind": "workflow", "file": "loop.yaml", "model": model.spec}
        ) as response:
            return (await response.json())["run_id"]

    async with aiohttp.ClientSession(
        served.url, headers=served.headers, connector=aiohttp.TCPConnector(limit=0)
    ) as session:
        started = time.perf_counter()
        runs = await asyncio.gather(*(start() for _ in range(RUNS)))
        starting = time.perf_counter() - started
        heard = await asyncio.gather(*(listen(runs[n % RUNS], n >= RUNS) for n in range(CLIENTS)))
    stored = {run_id: len(list(served.events(run_id))) - 1 for run_id in runs}
    assert all(end["status"] == "done" for _, end in heard), heard[0][1]
    lost = sum(ids != list(range(stored[runs[n % RUNS]])) for n, (ids, _) in enumerate(heard))
    return [
        Row(f"starting {RUNS} runs at once (s)", starting),
        at_most(f"of {CLIENTS} clients, those that lost an event", lost, 0),
        Row("events delivered live", len(delays)),
        Row("event delivery p50 (ms)", statistics.median(delays) * 1000),
        at_most("event delivery p95 (ms)", float(np.percentile(delays, 95)) * 1000, 50),
    ]


def first_request(nova, server, folder):
    asked, waits, wholes = [], [], []
    model = server.model(lambda _: asked.append(time.perf_counter()) or FIX)
    nova.json("up", "--model", model.spec)
    try:
        for number in range(7):  # each time another project, with nothing cached
            repo = repository(folder / f"repo{number}", CALC | {"calc.py": f"{CALC['calc.py']}# {number}\n"})
            asked.clear()
            started = time.perf_counter()
            nova.json("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan")
            waits.append(asked[0] - started)
            wholes.append(time.perf_counter() - started)
    finally:
        nova.json("down")
    yield at_most("with nova up: first model request, median (s)", statistics.median(waits), 1)
    yield Row("with nova up: the same for the first build (s)", waits[0])
    yield Row("with nova up: the whole build, median (s)", statistics.median(wholes))


def run(folder, options):
    server = MockServer()
    yield from first_request(nova := Nova(folder, **server.env), server, folder)
    (folder / "work").mkdir()
    with Served(nova, folder / "work") as served:
        yield Row(
            "GET /api/runs, median (ms)", 1000 * statistics.median(timings(lambda: served("GET", "/api/runs"), 200))
        )
        yield from asyncio.run(streams(served, server))
        yield from swarm(served, server)
    server.shutdown()
