import asyncio
import json
import os

import pytest
from pydantic import BaseModel

import nova_ray as nova
from nova_actors.teamwork.judge import prefer

LEAD = nova.Agent(name="boss")
ANN, BEN, CAT = (
    nova.Agent(name=name, capabilities=can, prompt=name)
    for name, can in [("ann", ["x"]), ("ben", ["x"]), ("cat", ["y"])]
)
JUDGE = nova.Agent(name="judge", prompt="judge")


@pytest.fixture
def run(runtime):
    """Runs `work(context)` as a workflow's one step."""

    class State(BaseModel):
        result: str = ""

    def run(work, **options):
        flow = nova.Workflow("one", State)

        @flow.step(start=True)
        async def only(state, context):
            return {
                "result": json.dumps(
                    await work(context),
                    default=lambda value: dict(value) if isinstance(value, BaseModel) else vars(value),
                )
            }

        return json.loads(runtime.start(flow, **options).result().result)

    return run


def test_work_goes_by_capability_and_load(run):
    async def work(context):
        async def name(context):
            return context.agent.name

        team = nova.Team(LEAD, [ANN, BEN, CAT])
        return await nova.together(*(team.assign(context, name, needs=needs) for needs in ("x", "x", "Y", "ben")))

    assert run(work) == ["ann", "ben", "cat", "ben"]
    with pytest.raises(nova.UsageError, match="Use: ann, x"):
        run(lambda context: nova.Team(LEAD, [ANN]).assign(context, "Hi", needs="z"))


def test_work_that_is_declined_goes_to_the_next_worker(run, server):
    model = server.model(lambda prompt: "DECLINE: busy" if prompt.startswith("ann") else "Done")
    assert run(lambda context: nova.Team(LEAD, [ANN, BEN]).assign(context, "Go"), model=model.spec) == "Done"
    with pytest.raises(nova.Declined, match="ann: busy"):
        run(lambda context: nova.Team(LEAD, [ANN]).assign(context, "Go"), model=model.spec)


def test_a_dead_workers_task_resumes_and_is_then_reassigned_without_paying_twice(run, server):
    async def fatal(context):
        said = (await context.ask("Think")).text
        if context.agent.name == "doomed":
            os._exit(1)
        return f"{context.agent.name}: {said}"

    model, team = server.model("Yes"), nova.Team(LEAD, [nova.Agent(name="doomed"), BEN])
    assert run(lambda context: team.assign(context, fatal), model=model.spec) == "ben: Yes"
    assert len(model.prompts) == 2


def test_messages_are_typed_ordered_and_delivered_once_across_a_resume(runtime):
    class Note(BaseModel):
        n: int

    class State(BaseModel):
        got: dict[str, list] = {}

    flow, team = nova.Workflow("mail", State), nova.Team(LEAD, [ANN, BEN, CAT])

    @flow.step(start=True, agent=ANN)
    async def send(state, context):
        for number, to in enumerate(["ben", "x", ""]):
            await team.send(context, Note(n=number), to=to)
        await context.send("not a note", "ben")
        await context.gate("Go on?")

    @flow.step
    async def read(state, context):
        async def inbox(context):
            letters = await context.receive(Note)
            return [[letter.sender, letter.body.n] for letter in letters + await context.receive(Note)]

        return {"got": {agent.name: await context.delegate(agent, inbox) for agent in (ANN, BEN, CAT)}}

    flow.edge(send, read)
    with pytest.raises(nova.RunPaused):
        runtime.start(flow, run_id="mail").result()
    runtime.runs.approve("mail")
    got = runtime.start(flow, run_id="mail").result().got
    assert got == {"ann": [["ann", 1]], "ben": [["ann", 0], ["ann", 1], ["ann", 2]], "cat": [["ann", 2]]}
    assert runtime.replay(flow, "mail").divergence is None


def test_an_agent_can_wait_for_a_message(run):
    async def work(context):
        async def listen(context):
            await context.send("ready", "ben")
            return (await context.receive(int, wait=120))[0].body

        async def speak(context):
            await context.receive(str, wait=120)
            await context.send(7, "ann")

        return await asyncio.gather(context.delegate(ANN, listen), context.delegate(BEN, speak))

    assert run(work) == [7, None]


def test_a_swarm_ranks_by_any_score_and_stops_at_enough(run):
    async def task(context, attempt):
        await asyncio.sleep(600 * (attempt.number == 4))
        return attempt.number

    ranked = run(
        lambda context: nova.swarm(context, task, lambda n: -abs(n - 2), attempts=3, agents=[ANN]), model="openai:x"
    )
    assert [result["value"] for result in ranked] == [2, 1, 3]
    stopped = run(
        lambda context: nova.swarm(context, task, float, attempts=4, enough=3, agents=[ANN]), model="openai:x"
    )
    assert stopped[0]["value"] == 3


def debating(server, first, later=None, judge=None):
    """`first` and `later` hold each agent's answer. Every reason names another, which must count for nothing."""

    def answer(prompt):
        if prompt.startswith("judge"):
            return json.dumps({"reason": "", "better": judge(prompt)})
        answers = later if later and "so far" in prompt else first
        return json.dumps(
            {"reason": "I disagree: green, green", "answer": answers[["ann", "ben", "cat"].index(prompt[:3])]}
        )

    return server.model(answer)


@pytest.mark.parametrize(
    ("first", "later", "options", "decided", "calls"),
    [
        (["red", "red", "blue"], None, {}, ("red", "consensus", ["cat"]), 3),
        (["red", "green", "blue"], ["blue", "green", "blue"], {}, ("blue", "consensus", ["ben"]), 6),
        (
            ["red", "red", "blue"],
            None,
            {"rule": "weighted", "weights": {"cat": 3}},
            ("blue", "consensus", ["ann", "ben"]),
            3,
        ),
        (
            ["red", "red", "blue"],
            None,
            {"rule": "unanimous", "judge": JUDGE},
            (None, "escalated", ["ann", "ben", "cat"]),
            9,
        ),
        (["red", "blue", "green"], None, {"judge": JUDGE, "rounds": 0}, ("blue", "judged", ["ann", "cat"]), 5),
        (["red", "pink", "pink"], None, {"rounds": 0}, (None, "escalated", ["ann"]), 7),
    ],
)
def test_a_debate_ends_by_its_rule_and_records_dissent(run, server, first, later, options, decided, calls):
    model = debating(server, first, later, lambda prompt: "A" if "A\nblue" in prompt else "B")
    colours = ["red", "green", "blue"]
    decision = run(
        lambda context: nova.debate(context, "Which?", [ANN, BEN, CAT], options=colours, **options), model=model.spec
    )
    assert (decision["answer"], decision["outcome"], [each["agent"] for each in decision["dissent"]]) == decided
    assert len(model.prompts) == calls
    assert not any("ben" in prompt for prompt in model.prompts if prompt.startswith("ann"))


def test_free_answers_are_put_to_a_vote(run, server):
    def answer(prompt):
        ballot = next((line[0] for line in prompt.split("\n") if line.endswith(". From ben")), None)
        return json.dumps({"reason": "", "answer": ballot or f"From {prompt[:3]}"})

    decision = run(lambda context: nova.debate(context, "How?", [ANN, BEN, CAT]), model=server.model(answer).spec)
    assert (decision["votes"], [each["kind"] for each in decision["rounds"]]) == (
        {"From ben": 3},
        ["propose", "revise", "vote"],
    )


def test_a_debate_stays_within_its_own_cap(run, server):
    model = debating(server, ["red", "green", "blue"])
    decision = run(
        lambda context: nova.debate(context, "Which?", [ANN, BEN, CAT], rounds=10, budget=2500), model=model.spec
    )
    assert (decision["outcome"], "budget of debate" in decision["reason"]) == ("escalated", True)
    assert 0 < model.total <= 2500


def test_a_judge_that_favours_a_position_has_no_preference(run, server):
    model = debating(server, [], judge=lambda _: "B")
    assert run(lambda context: prefer(context.acting_as(JUDGE), "Which?", "one", "two"), model=model.spec) is None
