"""The studio in Chromium, on a long run and a wide swarm. The model is a mock."""

import random
import statistics
import time

from bench import Row, at_most
from tests.browser import Visit, chromium
from tests.mock_model import MockServer
from tests.projects import CALC, FIX, WRONG, Nova, repository, write
from tests.serving import Served

ATTEMPTS, MOVES = 1000, 60
COUNT = """
from typing import Annotated
from pydantic import BaseModel
import nova_ray as nova

class Count(BaseModel):
    i: int = 0
    last: int = 0
    notes: Annotated[list[str], nova.append] = []

flow = nova.Workflow("count", Count, max_steps=10**6)

@flow.step(start=True)
async def bump(state):
    return {"i": state.i + 1, "notes": [f"note {state.i}"]}

flow.edge(bump, bump, when=lambda state: state.i < state.last)
"""
# From the move to the first frame that is painted with the step in it.
MOVE = """async number => {
    const slider = document.querySelector("input[type=range]"), started = performance.now();
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(slider, number);
    slider.dispatchEvent(new Event("input", {bubbles: true}));
    const shown = document.querySelector(".scrubber code");
    while (shown.textContent != `bump#${number}`) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""
SHOWN = "selector => document.querySelector(selector) && performance.now()"
FRAMES = """window.longest = 0;
    (function frame(last) {
        requestAnimationFrame(now => { longest = Math.max(longest, now - last); frame(now) });
    })(performance.now())"""


def opening(visit, path, selector):
    """Milliseconds from the start of a fresh page load."""
    times = []
    for _ in range(5):
        visit.page.goto("about:blank")
        visit.page.goto(f"{visit.url}/#/{path}", wait_until="commit")
        times.append(visit.page.wait_for_function(SHOWN, arg=selector).json_value())
    return statistics.median(times)


def long_run(visit, served, steps):
    run = served.outcome(
        served("POST", "/api/runs", {"kind": "workflow", "file": "count.py", "input": {"last": steps}})
    )
    assert run["status"] == "done", run["reason"]
    name, path = f"{steps:,} steps", f"runs/{run['run_id']}"
    yield Row(f"{name}: the trace opens, ms", opening(visit, f"{path}/trace", ".waterfall"))
    yield at_most(f"{name}: the run opens, ms", opening(visit, path, ".step"), 1000)
    yield at_most(f"{name}: the reel opens, ms", opening(visit, f"{path}/reel", ".scrubber code"), 1000)
    moves = [visit.page.evaluate(MOVE, number) for number in random.Random(1).sample(range(1, steps), MOVES)]
    yield Row(f"{name}: a move to a random step, median ms", statistics.median(moves))
    yield at_most(f"{name}: a move to a random step, p95 ms", statistics.quantiles(moves, n=20)[-1], 100)


def wide_swarm(visit, served, server):
    replies = iter([WRONG] * (ATTEMPTS - 1) + [FIX])
    order = {"kind": "build", "request": "Fix add", "model": server.model(lambda _: next(replies)).spec, "plan": False}
    run = served("POST", "/api/runs", order | {"attempts": ATTEMPTS, "budget": 10**9})
    path, name = f"runs/{run['run_id']}/swarm", f"{ATTEMPTS:,} attempts"
    visit.go(path, "Swarm")
    visit.page.evaluate(FRAMES)
    assert served.outcome(run)["status"] == "verified"
    visit.reaches("Verified")
    assert visit.page.locator(".dots i").count() == ATTEMPTS
    yield Row(f"{name}: the longest frame while it runs, ms", visit.page.evaluate("longest"))
    yield at_most(f"{name}: the swarm opens, ms", opening(visit, path, ".attempt pre"), 1000)
    started = time.perf_counter()
    visit.page.get_by_label("Outcomes shown").select_option("gave up")
    visit.page.wait_for_function("!document.querySelector('.attempt.won')")
    yield at_most(f"{name}: a filter, ms", (time.perf_counter() - started) * 1000, 200)


def run(folder, _options):
    with MockServer() as server, chromium() as browser:
        project = repository(folder / "work", CALC | {"nova.toml": "rounds = 1"})
        with Served(Nova(folder, **server.env), project) as served:
            visit = Visit(browser, served)
            yield from wide_swarm(visit, served, server)
            write(project, {"count.py": COUNT})
            yield from long_run(visit, served, 10_000)
