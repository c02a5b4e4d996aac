"""Durable steps through the public API, with fsync on, beside LangGraph and DBOS."""

import asyncio
import base64
import functools
import random
import statistics
import time
from typing import Annotated

from pydantic import BaseModel

import nova_ray as nova
from bench import Row, at_most, faster, kills
from bench.build import seconds


class Chain(BaseModel):
    i: int = 0


class Notes(Chain):
    notes: Annotated[list[str], nova.append] = []


class Fan(BaseModel):
    done: Annotated[list[int], nova.append] = []


def loop(state, step, steps, **options):
    flow = nova.Workflow("loop", state)
    flow.step(step, name="bump", start=True, **options)
    flow.edge(step, step, when=lambda state: state.i < steps)
    return flow


async def bump(state):
    return {"i": state.i + 1}


async def bump_and_note(state):
    return {"i": state.i + 1, "notes": ["one more"]}


class Nova:
    def __init__(self, runtime):
        self.runtime = runtime

    def chain(self, steps, state=Chain, step=bump, **options):
        run = self.runtime.start(loop(state, step, steps, **options), state())
        assert run.result().i == steps
        return run.id

    def append(self, texts):
        async def note(state):
            return {"i": state.i + 1, "notes": [texts[state.i]]}

        return self.chain(len(texts), Notes, note)

    def fan_out(self, count):
        async def wait(n):
            await asyncio.sleep(0.1)
            return {"done": [n]}

        flow = nova.Workflow("fan", Fan)
        flow.step(wait, start=True, each=lambda _: range(count))
        assert len(self.runtime.start(flow, Fan()).result().done) == count

    def forker(self):
        run_id, runs = self.chain(1000), self.runtime.runs

        def fork():
            assert runs.state(run_id, at=500)["i"] == 499
            runs.fork(run_id, at=500, state={"i": 0})

        return fork


def side_by_side(actions, repeats):
    """Median milliseconds. The systems take turns, so that they share the machine's moods."""
    rounds = [{name: seconds(action, 1) for name, action in actions.items()} for _ in range(repeats + 1)][1:]
    return {name: 1000 * statistics.median(times[name] for times in rounds) for name in actions}


def compare(name, actions, repeats, times):
    found = side_by_side(actions, repeats)
    print(name, {system: round(ms, 2) for system, ms in found.items()})
    return faster(f"{name} (ms)", found.pop("nova"), found, times)


def long_run(runtime, label, state, step):
    ours, steps = Nova(runtime), 100_000
    before = seconds(lambda: ours.chain(1000, state, step), 5)
    flow = loop(state, step, steps)
    flow.step(lambda state, context: context.gate("Go on?") or None, name="pause")
    flow.edge("bump", "pause", otherwise=True)
    started = time.perf_counter()
    run = runtime.start(flow, state())
    try:
        run.result()
    except nova.RunPaused:
        long = (time.perf_counter() - started) / steps
    short = (before + seconds(lambda: ours.chain(1000, state, step), 5)) / 2000
    yield at_most(f"100,000 steps{label}: time a step, over that of 1,000", long / short, 1.3)
    runtime.runs.approve(run.id)
    started = time.perf_counter()
    assert runtime.start(flow, run_id=run.id).result().i == steps
    yield at_most(f"100,000 steps{label}: resume to its result (s)", time.perf_counter() - started, 1)


def run(folder, options):
    try:
        from bench import peers
    except ImportError as error:
        raise SystemExit(f"The peers are missing ({error}). Install them: pip install -e '.[bench]'") from None

    texts = [base64.b64encode(random.Random(n).randbytes(1536)).decode() for n in range(300)]
    with nova.connect(home=folder / "home") as runtime:
        systems = {"nova": (ours := Nova(runtime)), "LangGraph": peers.LangGraph(folder), "DBOS": peers.Dbos(folder)}
        grown = {}
        for name in ("LangGraph", "DBOS"):
            before = peers.disk_bytes(systems[name].database)
            systems[name].append(texts)
            grown[name] = (peers.disk_bytes(systems[name].database) - before) / 1e6
        size = sum(path.stat().st_size for path in runtime.store.folder(ours.append(texts)).iterdir()) / 1e6

        def each(method, argument):
            return {name: functools.partial(getattr(system, method), argument) for name, system in systems.items()}

        yield compare("1,000-step chain", each("chain", 1000), 7, 2)
        yield compare("300 steps appending 2 KB", each("append", texts), 7, 2)
        yield compare("1,000 parallel 100 ms steps", each("fan_out", 1000), 3, 3)
        best = min(grown, key=grown.get)
        yield Row(
            f"Disk for the 2 KB run (MB), against {best}", size, grown[best], grown[best] / size, "<= 0.8", size <= 0.8
        )
        yield compare("Load and fork at step 500", {name: system.forker() for name, system in systems.items()}, 51, 1)
        systems["DBOS"].close()

        yield Row(
            "A step that is a blocking function (ms)",
            seconds(lambda: ours.chain(1000, step=lambda s: {"i": s.i + 1}), 3),
        )
        ours.chain(100, agent="REMOTE")
        yield at_most("A step on another actor (ms)", seconds(lambda: ours.chain(1000, agent="REMOTE"), 3), 2.5)
        yield from long_run(runtime, "", Chain, bump)
        yield from long_run(runtime, ", appending", Notes, bump_and_note)
    yield from kills.run(folder, options.kills)
