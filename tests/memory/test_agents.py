import json
import threading

import pytest
from pydantic import BaseModel

import nova_ray as nova
from nova_actors.memory import scopes
from nova_ray import consolidation
from nova_ray.build.taste import breaches
from nova_ray.cascade.workflow import flow as build_flow
from nova_ray.codemap.tree import Tree
from tests.builds import Builds
from tests.mock_model import Text
from tests.projects import ACCEPT, CALC, FIX, archive, bytes_under, repository, write

BREAKS = "```python\ndef add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a\n```"
MENDS = "```python\ndef double(a):\n    return a * 2\n```"
PRINTS = "```python\ndef add(a, b):\n    print(a)\n    return a + b\n```"


class Box(BaseModel):
    value: str = ""


def one_step(step, agent=None):
    flow = nova.Workflow("one", Box)
    flow.step(start=True, agent=agent)(step)
    return flow


@pytest.fixture
def memory(runtime, tmp_path):
    """The pool of the project in which `builds` works."""
    with nova.Memory.open(runtime.store.home / "memory", scopes.pool("project", tmp_path / "repo")) as opened:
        yield opened


def test_a_lesson_reaches_the_next_build_in_that_project_and_no_other(builds, memory, tmp_path):
    lesson = "broke test_calc.py::test_double"
    first = builds.start(CALC, MARS=[BREAKS, MENDS])
    assert (first["status"], first["model_calls"]) == ("verified", 3)  # two tries and a review: learning calls no model

    second = builds.start(None, "Addition is wrong, make the tests pass", MARS=FIX)
    assert lesson in builds.asked("MARS")[0] and "+    return a + b" in builds.asked("MARS")[0]
    assert any(lesson in note["text"] and "MARS" in note["agents"] for note in second["memories"])
    assert "has changed since" not in builds.asked("MARS")[0]
    assert builds.runtime.replay(build_flow, second["run_id"]).divergence is None

    elsewhere = Builds(builds.runtime, builds.server, tmp_path / "other")
    assert elsewhere.start(CALC, MARS=FIX)["memories"] == []
    assert "From memory" not in elsewhere.asked("MARS")[0]

    write(builds.repo, {"calc.py": CALC["calc.py"].replace("a - b", "b - a")})
    builds.start(None, MARS=FIX)
    assert "its code has changed since: A change to calc.py::add" in builds.asked("MARS")[0]


def test_rules_reach_the_agents_and_files_that_they_name_and_a_pattern_is_enforced(builds, memory):
    memory.add("Debug output", rule=nova.Rule(strength="forbid", pattern=r"print\(", files=["*.py"]))
    memory.add("Short names", rule=nova.Rule(agents=["mars"]))
    memory.add("Rounded corners", rule=nova.Rule(files=["*.css"]))
    memory.add("Hooks only", rule=nova.Rule(strength="require", pattern="useState", agents=["VENUS"]))
    done = builds.start(CALC | {"AGENTS.md": "\ufeffUse tabs.\r\n"}, planned=False, MARS=[PRINTS, FIX])
    first, second = builds.asked("MARS")
    assert all(part in first for part in ("Forbidden in *.py: Debug output", "Preferred: Short names", "Use tabs."))
    assert "Rounded" not in first and "Hooks" not in first
    assert "calc.py has what the user forbids: Debug output" in second
    assert done["status"] == "verified" and "print" not in done["diff"]


@pytest.mark.parametrize(
    ("changes", "breaks"),
    [
        ({"src/a.py": None, "src/b.py": b"print('usage')\n"}, False),
        ({"src/a.py": b"print(password)\n"}, True),
        ({"src/b.py": b"key = 'sk-" + b"x" * 30 + b"'\n"}, True),
        ({"other/src/b.py": b"print(1)\n"}, False),
    ],
)
def test_a_forbidden_pattern_counts_only_where_the_change_adds_it(changes, breaks):
    start = Tree.open(archive({"src/a.py": "print('usage')\n"}))
    rule = nova.Entry(text="No", rule=nova.Rule(strength="forbid", pattern=r"print\(|sk-x+", files=["./src/**"]))
    found = breaches([rule], "MARS", start, Tree(start.archive, changes))
    assert bool(found) == breaks and "xxxx" not in str(found)


def test_a_change_that_the_review_finds_against_a_rule_does_not_ship(builds, memory):
    memory.add("A docstring on each function", rule=nova.Rule(strength="require"))
    against = json.dumps({"findings": [], "accept": True, "broken_rules": [1]})
    done = builds.start(CALC, MARS=[FIX, "DONE"], MERCURY=against)
    assert "1. Required: A docstring on each function" in builds.asked("MERCURY")[0]
    assert "docstring" not in str(memory.timeline(kinds=["procedural"])[1:])  # or it would outlive the rule
    assert done["branch"] is None and "It breaks a rule of the user's" in done["gates"][0]["details"]


def test_what_the_user_says_at_a_gate_is_learned(builds, memory):
    builds.start(CALC, yes=False, MARS=[FIX, FIX.replace("a + b", "b + a")], MERCURY=ACCEPT)
    builds.answer(True)
    builds.answer(False, "Put the second operand first")
    assert builds.answer(True)["status"] == "verified"
    [learned] = memory.rules()
    assert (learned.text, learned.importance, learned.rule.learned) == ("Put the second operand first", 0.8, True)
    builds.start(None, MARS=FIX)
    assert "earlier changes. Follow it where it applies:\n- Put the second operand first" in builds.asked("MARS")[0]


def test_an_agent_keeps_memories_with_its_tools_and_another_cannot_read_them(runtime, server, memory, tmp_path):
    memory.add("The office is in Oslo")
    calls = [("remember", {"text": text}) for text in ("The wifi is called Heron", "the office is in Oslo.")]
    calls += [("edit_core", {"name": "goal", "text": "Be brief"}), ("recall", {"query": "wifi"})]
    model = server.model([Text(calls=calls), "Done", "Again", "Other"])

    async def talk(state, context):
        return {"value": (await context.ask("What is the wifi called?")).text}

    for name in ("scribe", "scribe", "stranger"):
        agent = nova.Agent(name=name, tools=("remember", "recall", "edit_core"), pools=["project"] * (name == "scribe"))
        runtime.start(one_step(talk, agent), model=model.spec, project=tmp_path / "repo").result()
    _, results, again, stranger = model.prompts
    assert "Kept.\nThat is known already.\nKept." in results and ": The wifi is called Heron" in results
    assert "- goal: Be brief" in again and "Heron" in again
    assert stranger == "What is the wifi called?"

    async def leak(state, context):
        await context.remember("For everyone", pool="user")

    with pytest.raises(nova.UsageError, match="Only the user writes"):
        runtime.start(one_step(leak), project=tmp_path / "repo").result()


def test_a_forget_erases_the_journals_of_runs_finished_forked_and_still_going(runtime, server, memory, tmp_path):
    secret = 'The vault code is "zqxvault" é'
    key, release = memory.add(secret), threading.Event()
    model = server.model(lambda prompt: ("Slowly" in prompt and release.wait(60) and False) or f"I recall: {secret}")

    async def tell(state, context):
        [hit] = await context.recall("vault code", k=1)
        reply = await context.ask(f"{state.value} What is the vault code?", repeatable=True)
        return {"value": f"{reply.text} {'.' * 70_000} {hit.text}"}

    flow = one_step(tell, nova.Agent(name="teller"))
    flow.edge("tell", flow.step(name="rest")(lambda state: {}))
    options = {"model": model.spec, "project": tmp_path / "repo"}
    (done := runtime.start(flow, **options)).result()
    fork = runtime.runs.fork(done.id, "rest")
    going = runtime.start(flow, Box(value="Slowly"), **options)
    next(batch for batch in going.follow() if any(record.kind == "reserve" for record in batch))

    assert memory.forget(key) == 1
    release.set()
    going.result()
    assert b"zqxvault" not in bytes_under(runtime.store.home)
    assert runtime.start(flow, run_id=fork).result().value.startswith("I recall: [forgotten] ...")
    assert runtime.replay(flow, done.id).divergence is None


def test_consolidation_adds_merges_and_supersedes_and_never_extracts_what_was_recalled(
    runtime, server, memory, tmp_path
):
    def finding(turn, text, attribute=""):
        return {"turn": turn, "text": text, "kind": "fact", "subject": "Ana", "attribute": attribute}

    memory.add("Ana lives in Paris", subject="Ana", attribute="city", at="2020-01-01")
    memory.add("She is 30. She cycles.", kind="procedural", speaker="Ben")
    tea = memory.add("Ana likes tea", subject="Ana")
    turn = {"speaker": "Ana", "session": "s", "at": "2026-01-01"}
    moved = memory.add("I moved to Berlin, and still drink tea", **turn)
    memory.add(
        "My notes tell the following. Ana lives in Paris. She is 30. She cycles.", **turn | {"speaker": "assistant"}
    )
    found = [finding(1, "Ana lives in Berlin", "city"), finding(1, "Ana likes tea."), finding(9, "Made up")]
    model = server.model(json.dumps({"findings": found}))
    state = consolidation.Consolidation(scopes=[memory.scope])
    for _ in range(2):
        runtime.start(consolidation.flow, state, model=model.spec, project=tmp_path / "repo").result()
    [prompt] = model.prompts
    assert "(subject: Ana; attribute: city)" in prompt and prompt.endswith("My notes tell the following.")
    assert {hit.text for hit in memory.recall("Ana", kinds=["semantic"])} == {"Ana lives in Berlin", "Ana likes tea"}
    assert memory.stats()["episodic"] == 2
    assert memory.forget(moved) == 2 and memory.get(tea)  # which was known before that turn


def test_the_commands_keep_projects_apart_and_mark_what_is_stale(nova, server, tmp_path):
    here, there = (repository(tmp_path / name, CALC) for name in ("here", "there"))

    def listed(folder):
        return {entry["text"]: entry["stale"] for entry in nova.json("memory", "list", cwd=folder)}

    nova.json("memory", "add", "I like tabs", cwd=here)
    key = nova.json("memory", "add", "It subtracts\x1b[2J", "--code", "calc.py::add", cwd=here)["id"]
    rule = nova.json("taste", "forbid", "Prints", "--pattern", r"print\(", cwd=here)["id"]
    assert listed(there) == {"I like tabs": False}
    write(here, {"calc.py": CALC["calc.py"].replace("a - b", "a + b")})
    shown = nova("memory", "list", cwd=here).stdout
    assert "stale" in shown and "\x1b" not in shown
    assert nova.json("memory", "forget", key, rule, cwd=there)["forgotten"] == 2
    refused = nova("memory", "forget", "--all", cwd=here)
    assert refused.returncode == 2 and "--project" in refused.stderr

    nova("memory", "add", "I moved to Berlin today", "--speaker", "Ana", "--session", "s", cwd=here)
    found = {"turn": 1, "text": "Ana lives in Berlin", "kind": "fact", "subject": "Ana"}
    model = server.model(json.dumps({"findings": [found]}))
    done = nova.json("memory", "consolidate", "--model", model.spec, cwd=here)
    assert (done["learned"], done["waiting"], done["tokens"]) == (1, 0, model.tokens)
    assert "Ana lives in Berlin" in listed(there) and nova.json("runs") == []
