import asyncio
import dataclasses
import datetime
import decimal
import enum
import json
import operator
import os
import subprocess
import threading
import time
import uuid
import zoneinfo
from typing import Annotated, Any

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import nova_ray as nova
from nova_actors.journal import types
from nova_actors.journal.blobs import MemoryBlobs
from nova_actors.journal.records import to_json
from nova_actors.journal.values import Values
from tests.flows import Log, chain, counter, single, tallies, tally
from tests.projects import wait_until


def graph(edges, delays=None, state=Log):
    """Steps that log their own name, from edges such as "ab ac"."""
    flow = nova.Workflow("graph", state)
    for name in sorted(set(edges) - {" "}):

        async def step(state, name=name):
            await asyncio.sleep((delays or {}).get(name, 0))
            return {"log": [name]}

        flow.step(step, name=name, start=name == "a")
    for source, target in edges.split():
        flow.edge(source, target)
    return flow


def test_the_same_run_id_gives_the_finished_run_and_refuses_other_input(runtime, tmp_path):
    flow = single(lambda state: {"log": [tally(tmp_path / "t")]})
    first = runtime.start(flow, Log(n=1), run_id="same").result()
    assert runtime.start(flow, Log(n=1), run_id="same").result() == first == Log(n=1, log=["x"])
    assert tallies(tmp_path / "t") == ["x"]
    with pytest.raises(nova.UsageError, match="another 'n'"):
        runtime.start(flow, Log(n=2), run_id="same")
    with pytest.raises(nova.UsageError, match="another 'log'"):
        runtime.start(flow, {"log": ["was left at its default"]}, run_id="same")
    with pytest.raises(nova.UsageError, match="belongs to"):
        runtime.start(counter(1), run_id="same")


def test_a_run_can_be_awaited(runtime):
    async def both():
        return await asyncio.gather(runtime.start(counter(3)), runtime.start(counter(5)))

    assert [state.n for state in asyncio.run(both())] == [3, 5]


def test_branches_join_once_and_in_declared_order(runtime):
    flow = graph("ab ac bd de ce", delays={"b": 0.05})
    assert runtime.start(flow).result().log == list("abcde")


def test_a_join_waits_for_a_branch_that_loops(runtime):
    flow = graph("ab ad bc")
    flow.edge("c", "b", max_visits=3)
    flow.edge("c", "d", otherwise=True)
    assert "".join(runtime.start(flow).result().log) == "abcbcbcd"


def test_a_conflict_names_both_writers_and_a_reducer_mends_it_without_rerunning(runtime, tmp_path):
    class Summed(BaseModel):
        n: Annotated[int, operator.add] = 0

    def build(state):
        flow = nova.Workflow("clash", state)
        for name in ("left", "right"):
            flow.step(lambda state: {"n": len(tally(tmp_path / "t"))}, name=name, start=True)
        return flow

    run = runtime.start(build(Log))
    with pytest.raises(nova.RunFailed, match=r"left#1 and right#1 .* 'n'"):
        run.result()
    assert runtime.start(build(Summed), run_id=run.id).result().n == 2
    assert len(tallies(tmp_path / "t")) == 2


class Found(BaseModel):
    words: set[str] = set()
    sizes: Annotated[dict[str, int], nova.merge] = {}
    by_size: Annotated[dict[int, str], nova.merge] = {}
    longest: Annotated[int, max] = 0
    order: Annotated[list[str], operator.add] = []


def test_a_fan_out_joins_in_item_order_with_every_kind_of_reducer(runtime):
    def measure(word):
        time.sleep(0.05 / len(word))
        return {"sizes": {word: len(word)}, "by_size": {len(word): word}, "longest": len(word), "order": [word]}

    flow = single(measure, Found, each=lambda state: sorted(state.words))
    found = runtime.start(flow, Found(words={"a", "bbb", "cc"})).result()
    assert (found.order, found.longest) == (["a", "bbb", "cc"], 3)
    assert (found.sizes, found.by_size) == ({"a": 1, "bbb": 3, "cc": 2}, {1: "a", 3: "bbb", 2: "cc"})
    assert runtime.start(flow, Found()).result() == Found()


def test_a_resumed_fan_out_redoes_only_what_failed_even_if_its_items_come_in_another_order(runtime, tmp_path):
    def work(word):
        if word == "b" and not tallies(tmp_path / "mended"):
            raise OSError("down")
        return {"log": [tally(tmp_path / "t", word)]}

    run = runtime.start(single(work, each=lambda state: "abc"))
    with pytest.raises(nova.RunFailed, match=r"only#1\[1\] failed: OSError: down"):
        run.result()
    tally(tmp_path / "mended")
    assert runtime.start(single(work, each=lambda state: "bca"), run_id=run.id).result().log == list("abc")
    assert sorted(tallies(tmp_path / "t")) == list("abc")


def test_a_nested_workflow_runs_for_each_item(runtime):
    flow = nova.Workflow("outer", Log)
    output = lambda inner: {"log": [str(len(inner.log))]}  # noqa: E731
    flow.nest(counter(5), start=True, each=lambda state: [0, 3], input=lambda n: Log(n=n), output=output)
    assert runtime.start(flow).result().log == ["5", "2"]


@pytest.mark.parametrize("size", [3, 600])
def test_changing_the_state_in_place_changes_nothing(runtime, size):
    def vandal(state):
        state.log[0], state.n = "changed", 7
        state.log.append("extra")

    def witness(state):
        return {"log": [f"{state.log[0]} {len(state.log)} {state.n}"]}

    result = runtime.start(chain(vandal, witness), Log(log=["x"] * size)).result()
    assert (type(result.log), result.log) == (list, ["x"] * size + [f"x {size} 0"])


@pytest.mark.parametrize(("error", "tries"), [(ConnectionError, 3), (nova.Permanent, 1)])
def test_retries_end_and_skip_permanent_errors(runtime, tmp_path, error, tries):
    def failing(state):
        raise error(tally(tmp_path / "t"))

    with pytest.raises(nova.RunFailed, match="only#1") as raised:
        runtime.start(single(failing, retries=2, backoff=0.01)).result()
    assert len(tallies(tmp_path / "t")) == tries
    assert "in failing" in raised.value.__notes__[0]


def test_a_retry_keeps_the_effects_of_earlier_tries(runtime, tmp_path):
    def flaky(state, context):
        context.effect("charge", tally, tmp_path / "charges")
        tally(tmp_path / "tries")
        return {"n": 1 // (len(tallies(tmp_path / "tries")) - 1)}

    assert runtime.start(single(flaky, retries=1, backoff=0.01)).result().n == 1
    assert tallies(tmp_path / "charges") == ["x"]


def test_a_retry_joins_a_blocking_effect_that_is_still_running(runtime, tmp_path):
    def charge():
        tally(tmp_path / "charges")
        wait_until(lambda: len(tallies(tmp_path / "tries")) > 1)

    async def step(state, context):
        tally(tmp_path / "tries")
        await context.effect("charge", charge)

    runtime.start(single(step, timeout=0.3, retries=20, backoff=0.001)).result()
    assert tallies(tmp_path / "charges") == ["x"]


@pytest.mark.parametrize(("error", "calls"), [(ValueError, 2), (ConnectionError, 1)])
def test_a_retry_asks_the_model_again_only_if_the_data_was_at_fault(runtime, server, tmp_path, error, calls):
    def step(state, context):
        context.scope("inner").ask("Hi")
        if tally(tmp_path / "t") and len(tallies(tmp_path / "t")) == 1:
            raise error

    model = server.model("reply")
    runtime.start(single(step, retries=1, backoff=0.001), model=model.spec).result()
    assert len(model.requests) == calls


def test_an_exit_in_a_stray_task_fails_the_run_instead_of_freezing_the_owner(runtime):
    async def leave():
        raise SystemExit

    async def step(state):
        await asyncio.gather(leave())

    with pytest.raises(nova.RunFailed):
        runtime.start(single(step)).result()
    assert runtime.start(counter(2)).result().n == 2


def test_a_timeout_stops_an_async_step(runtime):
    async def slow(state):
        await asyncio.sleep(600)

    with pytest.raises(nova.RunFailed, match="past its timeout"):
        runtime.start(single(slow, timeout=0.1)).result()


def test_a_timeout_ends_a_blocking_step_and_its_children(runtime, tmp_path):
    def stuck(state):
        child = subprocess.Popen(["sleep", "600"])
        tally(tmp_path / "pids", f"{os.getpid()} {child.pid}")
        child.wait()

    with pytest.raises(nova.RunFailed, match="past its timeout"):
        runtime.start(single(stuck, timeout=1)).result()
    pids = set(map(int, tallies(tmp_path / "pids")))
    wait_until(
        lambda: not [p for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]
    )


def test_steps_run_where_they_are_placed_and_route_on_an_agents_answer(runtime, server):
    model = server.model("left")
    flow = nova.Workflow("placed", Log)

    @flow.step(start=True, agent=nova.Agent(name="GUIDE", prompt="You guide."))
    def choose(state, context):
        return {"log": [context.ask("Which way?").text, str(os.getpid())]}

    flow.step(
        lambda state, context: {"log": [str(context.effect("pid", os.getpid))]}, name="left", resources={"CPU": 1}
    )
    flow.step(lambda state: {"log": [str(os.getpid())]}, name="home")
    flow.edge(choose, "left", when=lambda state: state.log[0] == "left")
    flow.edge("left", "home")
    run = runtime.start(flow, model=model.spec)
    assert len(set(run.result().log[1:])) == 3
    assert model.prompts == ["You guide.\nWhich way?"]
    assert runtime.store.load(run.id).ledger.tokens("agent GUIDE") == model.total


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state: {"m": 1}, "sets 'm'"),
        (lambda state: {"n": "many"}, "bad value for 'n'"),
        (lambda state: {"log": "text"}, "bad value for 'log'"),
        (lambda state: state, "Return a dict"),
        (lambda state: exit(1), "sys.exit"),
        (lambda state: next(iter([])), "StopIteration"),
        (lambda state, context: context.effect("lock", threading.Lock), "lock has a bad result"),
    ],
)
def test_a_bad_step_fails_by_name(runtime, step, message):
    with pytest.raises(nova.RunFailed, match=f"only#1.*{message}"):
        runtime.start(single(step)).result()


def test_a_step_that_kills_its_process_loses_nothing_before_it(runtime, tmp_path):
    def first(state):
        return {"log": [tally(tmp_path / "first")]}

    def second(state):
        if tally(tmp_path / "second") and len(tallies(tmp_path / "second")) == 1:
            os.kill(os.getpid(), 9)

    with pytest.raises(nova.RunFailed, match="died"):
        runtime.start(chain(first, second), run_id="fatal").result()
    assert runtime.start(chain(first, second), run_id="fatal").result().log == tallies(tmp_path / "first") == ["x"]


def test_a_step_that_kills_its_process_before_the_start_is_answered_is_not_tried_again(runtime, tmp_path):
    async def fatal(state):
        tally(tmp_path / "t")
        os.kill(os.getpid(), 9)

    run = runtime.start(single(fatal))
    with pytest.raises(nova.RunFailed, match="died"):
        run.result()
    assert tallies(tmp_path / "t") == ["x"]


def test_an_agent_that_died_while_idle_does_not_fail_the_next_step(runtime):
    flow = single(lambda state: {"log": [str(os.getpid())]}, agent="IDLER")
    [first] = runtime.start(flow).result().log
    os.kill(int(first), 9)
    assert runtime.start(flow).result().log != [first]


def test_a_loop_that_never_ends_is_stopped(runtime):
    flow = counter(10**9)
    flow.max_steps = 50
    with pytest.raises(nova.RunFailed, match="after 50 steps"):
        runtime.start(flow).result()


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        (nova.Workflow("empty", Log), "no first step"),
        (graph("ab cd"), "No edge leads to c, d"),
        (graph("ab bc cb"), "never ends"),
        (single(lambda state: None, resources={"unicorn": 1}), "needs 1 of 'unicorn'"),
        (single(lambda state: LOCK and None), "cannot be sent"),
    ],
)
def test_a_bad_graph_is_refused_before_it_runs(runtime, flow, message):
    before = runtime.runs.ids()
    with pytest.raises(nova.UsageError, match=message):
        runtime.start(flow)
    assert runtime.runs.ids() == before


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    at: tuple[int, int]
    colour: Colour


class Typed(BaseModel):
    points: dict[Colour, list[Point]] = {}
    loose: Any = None


def test_declared_classes_come_back_and_undeclared_ones_fail_by_name(runtime):
    points = {Colour.RED: [Point((1, 2), Colour.RED)]}
    assert runtime.start(single(lambda state: {"points": points}, Typed)).result().points == points
    with pytest.raises(nova.RunFailed, match=r"only#1 has a bad value for 'loose'.*Declare"):
        runtime.start(single(lambda state: {"loose": points}, Typed)).result()


ZONES = st.sampled_from([None, datetime.UTC, zoneinfo.ZoneInfo("Europe/Lisbon")])
TEXT = st.text(st.characters()) | st.sampled_from(["$", "of"])
KEYS = st.none() | st.booleans() | st.integers() | TEXT | st.binary() | st.dates() | st.uuids()
LEAVES = KEYS | st.floats() | st.datetimes(timezones=ZONES) | st.timedeltas() | st.sets(KEYS) | st.frozensets(KEYS)
LEAVES |= st.sampled_from([decimal.Decimal("1.50"), uuid.UUID(int=1), b"b" * 70_000, "s" * 70_000])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner)))
def test_plain_data_comes_back_equal_and_of_the_same_type(value):
    values = Values(MemoryBlobs())
    stored = json.loads(to_json(types.dump(values, value, types.adapter(Any))).encode())
    assert types.same(value, values.decode(stored))
