"""Gates, effects, cancelling and time travel."""

import asyncio
import datetime
import random

import pyarrow.parquet
import pytest
from pydantic import BaseModel

import nova_ray as nova
from tests.flows import Log, chain, counter, single, tallies, tally
from tests.projects import wait_until


def pauses(run):
    with pytest.raises(nova.RunPaused) as raised:
        run.result()
    assert raised.value.status == "waiting"
    return run.id


def test_one_effect_and_two_gates_perform_the_effect_once(runtime, tmp_path):
    def step(state, context):
        context.effect("pay", tally, tmp_path / "t")
        return {"log": [context.gate("First?")], "n": context.gate("How many?", answer=int)}

    flow, runs = single(step), runtime.runs
    run_id = pauses(runtime.start(flow))
    pauses(runtime.start(flow, run_id=run_id))
    runs.approve(run_id, comment="fine")
    pauses(runtime.start(flow, run_id=run_id))
    assert [gate["question"] for gate in runs.gates(run_id)] == ["How many?"]
    with pytest.raises(nova.UsageError, match="does not fit"):
        runs.approve(run_id, "several")
    runs.approve(run_id, 3)
    assert runtime.start(flow, run_id=run_id).result() == Log(n=3, log=["fine"])
    assert tallies(tmp_path / "t") == ["x"]


def test_a_gate_cannot_be_swallowed_and_a_rejection_ends_the_run(runtime, tmp_path):
    async def step(state, context):
        try:
            await context.gate("Ship?")
        except ValueError:
            tally(tmp_path / "t")
        tally(tmp_path / "t")

    flow = single(step, retries=2)
    run_id = pauses(runtime.start(flow))
    runtime.runs.reject(run_id, "too risky")
    for _ in range(2):
        with pytest.raises(nova.RunCancelled, match="too risky"):
            runtime.start(flow, run_id=run_id).result()
    assert (runtime.runs.status(run_id), tallies(tmp_path / "t")) == ("cancelled", [])


def test_a_gate_lets_the_calls_beside_it_finish(runtime, tmp_path):
    async def charge():
        tally(tmp_path / "t")
        await asyncio.sleep(0.1)

    async def step(state, context):
        await asyncio.gather(context.effect("charge", charge), context.gate("Ok?"))

    run_id = pauses(runtime.start(single(step)))
    runtime.runs.approve(run_id)
    runtime.start(single(step), run_id=run_id).result()
    assert tallies(tmp_path / "t") == ["x"]


def test_an_effect_whose_arguments_drift_fails_by_name_instead_of_happening_twice(runtime, tmp_path):
    def step(state, context):
        context.effect("charge", tally, tmp_path / "t", random.random())
        context.gate("Ok?")

    run_id = pauses(runtime.start(single(step)))
    runtime.runs.approve(run_id)
    with pytest.raises(nova.RunFailed, match="'charge' with other arguments"):
        runtime.start(single(step), run_id=run_id).result()
    assert len(tallies(tmp_path / "t")) == 1


def test_an_answer_that_only_its_type_can_refuse_is_asked_for_again(runtime):
    flow = single(lambda state, context: {"n": context.gate("How long?", answer=datetime.timedelta).days})
    run_id = pauses(runtime.start(flow))
    runtime.runs.approve(run_id, "a while")
    pauses(runtime.start(flow, run_id=run_id))
    assert "not valid" in runtime.runs.gates(run_id)[0]["details"]
    runtime.runs.approve(run_id, "P3D")
    assert runtime.start(flow, run_id=run_id).result().n == 3


def test_parallel_gates_are_answered_one_by_one(runtime):
    flow = single(lambda word, context: {"log": [context.gate(f"{word}?", answer=str)]}, each=lambda state: "ab")
    run_id = pauses(runtime.start(flow))
    with pytest.raises(nova.UsageError, match="Say which gate"):
        runtime.runs.approve(run_id, "x")
    for gate in runtime.runs.gates(run_id):
        runtime.runs.approve(run_id, gate["question"].upper(), gate=gate["id"])
    assert runtime.start(flow, run_id=run_id).result().log == ["A?", "B?"]


def test_an_effect_cut_short_repeats_with_the_same_key_and_a_fork_gets_a_new_one(runtime, tmp_path):
    def send(idempotency_key):
        tally(tmp_path / "keys", idempotency_key)
        assert len(tallies(tmp_path / "keys")) > 1

    flow = single(lambda state, context: context.effect("send", send))
    run = runtime.start(flow)
    with pytest.raises(nova.RunFailed):
        run.result()
    runtime.start(flow, run_id=run.id).result()
    runtime.start(flow, run_id=runtime.runs.fork(run.id, "only")).result()
    first, again, forked = tallies(tmp_path / "keys")
    assert first == again != forked


def test_a_slow_step_is_started_once_and_a_cancel_stops_its_model_calls(runtime, server, tmp_path):
    async def chatter(state, context):
        tally(tmp_path / "t")
        while True:
            await context.ask("More?")
            await asyncio.sleep(0.01)

    model, flow = server.model("Yes"), single(chatter, agent="TALKER")
    run = runtime.start(flow, model=model.spec)
    wait_until(lambda: len(model.requests) > 2)
    second = runtime.start(flow, run_id=run.id)
    with pytest.raises(nova.UsageError, match="another process"):
        runtime.runs.rewind(run.id, 1)
    runtime.runs.cancel(run.id)
    for handle in (run, second):
        with pytest.raises(nova.RunCancelled):
            handle.result()
    ledger = runtime.store.load(run.id).ledger
    assert (ledger.input + ledger.output, tallies(tmp_path / "t")) == (model.total, ["x"])


def test_a_fork_from_before_a_gate_asks_again_and_leaves_its_parent_untouched(runtime):
    flow = single(lambda state, context: {"log": [context.gate("Name?", answer=str)]})
    parent = pauses(runtime.start(flow))
    runtime.runs.approve(parent, "first")
    runtime.start(flow, run_id=parent).result()
    files = {path: path.read_bytes() for path in runtime.store.folder(parent).iterdir()}
    fork = pauses(runtime.start(flow, run_id=runtime.runs.fork(parent, "only#1")))
    runtime.runs.approve(fork, "second")
    assert runtime.start(flow, run_id=fork).result().log == ["second"]
    assert {path: path.read_bytes() for path in runtime.store.folder(parent).iterdir()} == files
    found = runtime.runs.compare(parent, fork)
    assert (found["first_difference"]["step"], found["state"]) == ("only#1", {"log": [["first"], ["second"]]})


def test_a_fork_inside_a_nested_workflow_reruns_no_earlier_step(runtime, tmp_path):
    def one(state):
        return {"log": [tally(tmp_path / "t", "one")]}

    def two(state):
        return {"log": [tally(tmp_path / "t", f"two{state.n}")]}

    flow = chain(one)
    flow.edge(one, flow.nest(chain(one, two, name="inner"), input=lambda s: {}, output=lambda s: {"log": s.log}))
    run = runtime.start(flow)
    run.result()
    fork = runtime.runs.fork(run.id, "inner/two", state={"n": 5})
    assert runtime.start(flow, run_id=fork).result().log == ["one", "one", "two5"]
    assert tallies(tmp_path / "t") == ["one", "one", "two0", "two5"]


def test_a_fork_at_one_item_reruns_only_that_item_with_its_own_model_and_budget(runtime, server):
    old, new = server.model("old"), server.model("new")
    flow = single(lambda word, context: {"log": [context.ask(word).text]}, each=lambda state: "abc")
    run = runtime.start(flow, model=old.spec)
    run.result()
    fork = runtime.runs.fork(run.id, "only#1[1]", model=new.spec, budget=5000)
    assert runtime.start(flow, run_id=fork).result().log == ["old", "new", "old"]
    assert runtime.store.load(fork).ledger.tokens() == new.total


@pytest.mark.parametrize("at", [1, 40, 500, "bump#500", "bump#3", "bump", 1000])
def test_the_state_at_any_step_is_what_that_step_received(runtime, at):
    runtime.start(counter(1000), run_id="thousand").result()
    number = 1000 if at == "bump" else int(str(at).removeprefix("bump#"))
    assert runtime.runs.state("thousand", at) == {"n": number - 1, "log": ["x"] * (number - 1)}


def test_a_rewind_keeps_the_old_future_readable_and_the_spend_spent(runtime, server):
    model = server.model("reply")

    def first(state):
        return {"n": 1}

    def second(state, context):
        return {"log": [f"{context.ask('Hi').text} {state.n}"]}

    flow = chain(first, second)
    run = runtime.start(flow, model=model.spec)
    run.result()
    runtime.runs.rewind(run.id, "second", state={"n": 2})
    assert runtime.start(flow, run_id=run.id).result().log == ["reply 2"]
    steps = [(step.rewound, step.updates) for step in runtime.runs.steps(run.id)[1:]]
    assert steps == [(True, {"second#1": {"log": ["reply 1"]}}), (False, {"second#1": {"log": ["reply 2"]}})]
    assert [runtime.runs.state(run.id, at)["n"] for at in (2, 3, "second#1")] == [1, 2, 2]
    assert runtime.store.load(run.id).ledger.tokens() == model.total


def test_forks_and_rewinds_restore_the_workspace_and_pruning_breaks_neither(runtime):
    def draft(state, context):
        (context.workspace / "docs").mkdir()
        (context.workspace / "docs/a.txt").write_text("the draft")

    def final(state, context):
        text = (context.workspace / "docs/a.txt").read_text()
        (context.workspace / "docs/a.txt").unlink()
        (context.workspace / "b.txt").write_text("only in the parent")
        return {"log": [text]}

    def files(run_id):
        return sorted(path.name for path in runtime.store.workspace(run_id).folder.rglob("*.txt"))

    flow = chain(draft, final)
    run = runtime.start(flow)
    run.result()
    fork = runtime.runs.fork(run.id, "final")
    assert (files(run.id), files(fork)) == (["b.txt"], ["a.txt"])
    assert runtime.runs.prune([run.id]) > 0
    assert runtime.start(flow, run_id=fork).result().log == ["the draft"]
    runtime.runs.rewind(fork, "final")
    assert files(fork) == ["a.txt"]
    assert runtime.replay(flow, fork).divergence is None


def two_steps(prompt, after=lambda text: text):
    def first(state, context):
        return {"n": context.effect("roll", random.randrange, 10**9)}

    def second(state, context):
        return {"log": [after(context.ask(prompt).text)]}

    return chain(first, second)


def test_a_replay_calls_no_model_and_names_the_first_divergence(runtime, server):
    model = server.model("reply")
    run = runtime.start(two_steps("Hi"), model=model.spec)
    run.result()
    same = runtime.replay(two_steps("Hi"), run.id)
    assert (same.steps, same.divergence) == (2, None)
    assert "second#1 now asks for 'model'" in runtime.replay(two_steps("Hello"), run.id).divergence
    assert "second#1 set 'log'" in runtime.replay(two_steps("Hi", str.upper), run.id).divergence
    assert len(model.requests) == 1
    run = runtime.start(counter(3))
    run.result()
    assert "After bump#2 the run went to bump" in runtime.replay(counter(2), run.id).divergence


def test_resuming_under_changed_code_says_what_changed(runtime):
    class Wider(BaseModel):
        n: int = 0
        added: str = "default"

    def first(state):
        return {"n": 1}

    def second(state):
        raise KeyError

    run = runtime.start(chain(first, second))
    with pytest.raises(nova.RunFailed):
        run.result()
    with pytest.raises(nova.UsageError, match="'second', which is gone"):
        runtime.start(chain(first), run_id=run.id)
    assert runtime.runs.status(run.id) == "failed"

    def second(state):
        return {"added": state.added.upper()}

    resumed = runtime.start(chain(first, second, state=Wider), run_id=run.id)
    assert resumed.changes == ["state fields changed", "step second changed"]
    assert resumed.result() == Wider(n=1, added="DEFAULT")


def test_a_journal_exports_to_parquet(runtime, tmp_path):
    run = runtime.start(counter(5))
    run.result()
    runtime.runs.export(run.id, tmp_path / "run.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "run.parquet")["kind"].to_pylist().count("step") == 5
