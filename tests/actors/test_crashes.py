"""Random graphs, completion orders and crash points: a resumed run ends as an uninterrupted one does."""

import asyncio
import json
import random

from hypothesis import given, settings
from hypothesis import strategies as st

import nova_ray as nova
from nova_actors.journal import journal
from nova_actors.journal.store import new_run_id
from tests.flows import Log, tallies, tally


@st.composite
def shapes(draw, depth=0):
    size = draw(st.integers(1, 6 - 3 * depth))
    kinds = st.sampled_from(["plain", "effects", "fan"]) | (st.nothing() if depth else shapes(1))
    forward = [(draw(st.integers(0, target - 1)), target) for target in range(1, size)]
    extra = draw(st.lists(st.tuples(st.integers(0, size - 1), st.integers(0, size - 1), st.booleans()), max_size=4))
    return [draw(kinds) for _ in range(size)], forward, extra


def build(shape, seed, path):
    kinds, forward, extra = shape

    async def pause(key):
        await asyncio.sleep(random.Random(f"{seed}{key}").choice([0, 0, 0.001, 0.003]))

    async def plain(state, context):
        await pause(tally(path, context.key))
        return {"log": [f"{context.key} saw {len(getattr(state, 'log', []))}"]}

    async def effects(state, context):
        async def part(n):
            await pause(f"{context.key}{n}")
            return await context.effect("part", tally, path, f"{context.key}:{n}")

        return {"log": await asyncio.gather(*map(part, range(3)))}

    flow = nova.Workflow("random", Log)
    for place, kind in enumerate(kinds):
        options = {"name": f"s{place}", "start": place == 0}
        if kind == "fan":
            flow.step(plain, each=lambda state: range(len(state.log) % 4), **options)
        elif isinstance(kind, str):
            flow.step(plain if kind == "plain" else effects, **options)
        else:
            flow.nest(build(kind, seed, path), input=lambda s: Log(), output=lambda s: {"log": s.log}, **options)
    for source, target in forward:
        flow.edge(f"s{source}", f"s{target}")
    for source, target, even in extra:
        flow.edge(f"s{source}", f"s{target}", when=lambda state, even=even: len(state.log) % 2 != even, max_visits=3)
    return flow


@settings(max_examples=120)
@given(shapes(), st.integers(), st.integers(), st.data())
def test_a_run_cut_off_at_any_record_resumes_to_the_same_result(runtime, tmp_path, shape, seed, other_seed, data):
    path = tmp_path / "performed"
    whole = runtime.start(build(shape, seed, path))
    expected = whole.result()
    records = list(journal.read(runtime.store.folder(whole.id)))
    kept = records[: data.draw(st.integers(3, len(records)))]  # the first three are one commit
    crashed = new_run_id()
    runtime.store.create_run(crashed, [(r.kind, r.key, json.loads(r.data)) for r in kept], {})
    path.unlink(missing_ok=True)

    assert runtime.start(build(shape, other_seed, path), run_id=crashed).result() == expected
    finished = {r.key if r.kind == "step" else r.data.strip('"') for r in kept if r.kind in ("step", "effect")}
    assert finished.isdisjoint(tallies(path))
    assert runtime.replay(build(shape, seed, path), crashed).divergence is None

    step = data.draw(st.sampled_from(runtime.runs.steps(whole.id)))
    fork = runtime.runs.fork(whole.id, step.number)
    assert runtime.start(build(shape, other_seed, path), run_id=fork).result() == expected
