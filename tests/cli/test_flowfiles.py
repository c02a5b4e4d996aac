"""Workflows as files, and the commands that steer their runs."""

import json
import signal
from pathlib import Path

import jsonschema
import pytest

import nova_ray
from nova_ray.flowfile.document import read_document
from tests.flows import tallies
from tests.projects import wait_until, write

ROOT = Path(__file__).parents[2]
TRIAGE = ROOT / "examples/workflows/triage.yaml"
SCRIPT = """
import os, time
from pydantic import BaseModel
import nova_ray as nova

class Count(BaseModel):
    i: int = 0

flow = nova.Workflow("count", Count)

@flow.step(start=True)
def bump(state):
    print("at", state.i)
    with open("steps", "a") as file:
        print(state.i, file=file)
    while state.i == 2 and os.path.exists("hold"):
        time.sleep(0.02)
    return {"i": state.i + 1}

flow.edge(bump, bump, when=lambda state: state.i < 4)

with nova.connect() as runtime:
    raise SystemExit("a command must not run this part")
"""


def test_the_published_schema_is_current_and_accepts_the_example(nova):
    schema = json.loads((ROOT / "docs/workflow.schema.json").read_text())
    assert json.loads(nova("schema").stdout) == schema
    jsonschema.validate(read_document(TRIAGE), schema)


def test_a_file_runs_to_its_gate_with_no_process_left_and_goes_on_from_the_answer(nova, server):
    def answer(prompt):
        return "Bug." if "schema" in prompt else "Be brief." if "shorter" in prompt else "Check the {{ logs }} now."

    model = server.model(answer)
    waiting = nova.json("run", TRIAGE, "--set", "ticket=404", "--model", model.spec, code=3)
    assert (waiting["status"], waiting["gates"][0]["question"]) == ("waiting", "Send these 6 words?")
    assert nova.processes() == []
    assert nova.json("reject", "last", "--comment", "shorter", code=3)["gates"][0]["details"] == "Be brief."
    done = nova.json("approve", "last")
    assert (done["status"], done["state"]["approved"], done["tokens"]) == ("done", True, model.tokens)
    assert "404" in json.dumps(nova.json("show", "last", "--at", "classify")["calls"])
    assert nova.json("replay", "last") == {"run_id": done["run_id"], "steps": 7, "divergence": None}
    assert len(model.requests) == 3


def test_a_script_survives_kill_9_and_can_be_forked_rewound_and_replayed(nova, tmp_path):
    write(tmp_path, {"count.py": SCRIPT, "hold": ""})
    process = nova.start("run", "count.py", "--run-id", "c", cwd=tmp_path)
    wait_until(lambda: len(tallies(tmp_path / "steps")) == 3)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    wait_until(lambda: not nova.processes())
    (tmp_path / "hold").unlink()
    resumed = nova("resume", "c")
    assert (resumed.returncode, "at 2\nat 3\n" in resumed.stdout) == (0, True), resumed.stderr
    assert tallies(tmp_path / "steps") == list("01223")

    assert nova.json("fork", "c", "--at", 2, "--set", "i=10", "--run-id", "f")["state"] == {"i": 11}
    assert nova.json("compare", "c", "f")["first_difference"]["step"] == "bump#2"
    write(tmp_path, {"count.py": SCRIPT.replace("state.i + 1}", "state.i + 2}")})
    assert "bump#1 set 'i' to 1" in nova.json("replay", "c", code=1)["divergence"]
    assert nova.json("rewind", "c", "--to", "bump#4")["state"] == {"i": 3}
    assert "step bump changed" in nova("resume", "c").stderr
    assert [step["rewound"] for step in nova.json("show", "c", "--steps")] == [False, False, False, True, False]
    assert nova("export", "c", tmp_path / "c.parquet").returncode == 0
    assert sorted(nova.json("prune", "--older-than", 0)["deleted"]) == ["c", "f"]


def test_cancel_reaches_a_run_in_another_process(nova, tmp_path):
    write(tmp_path, {"count.py": SCRIPT, "hold": ""})
    process = nova.start("run", "count.py", "--json", cwd=tmp_path)
    wait_until(lambda: len(tallies(tmp_path / "steps")) == 3)
    assert nova.json("cancel", "last")["status"] == "cancelled"
    assert (json.loads(process.communicate()[0])["status"], process.returncode) == ("cancelled", 1)
    assert nova.json("resume", "last", code=1)["status"] == "cancelled"


def test_swarm_and_sub_workflow_nodes_fan_out(runtime, server, tmp_path):
    inner = {
        "name": "inner",
        "state": {"word": {"type": "string"}, "found": {"type": "string"}},
        "nodes": {
            "shout": {
                "type": "swarm",
                "prompt": "{{ word }}",
                "input": {"word": "word"},
                "check": "if candidate == 'quit': raise SystemExit\nassert candidate == word.upper()",
                "save": "found",
            }
        },
    }
    outer = """
name: outer
state: {words: {default: [no, "it's"]}, loud: {reducer: append}}
nodes:
  sub: {type: workflow, file: inner.json, each: words, input: {word: item}, output: {loud: found}}
"""
    write(
        tmp_path,
        {"inner.json": json.dumps(inner).encode("utf-16"), "outer.yaml": "\ufeff" + outer.replace("\n", "\r\n")},
    )
    model = server.model(lambda prompt: "quit" if model.prompts.count(prompt) == 1 else f"```\n{prompt.upper()}\n```")
    flow = nova_ray.load_workflow(tmp_path / "outer.yaml")
    run = runtime.start(flow, model=model.spec)
    assert run.result().loud == ["NO", "IT'S"]
    assert runtime.replay(flow, run.id).divergence is None
    assert 'subgraph n0 ["sub, each"]' in flow.mermaid()


def test_a_choice_that_is_only_mentioned_is_not_chosen(runtime, server):
    run = runtime.start(nova_ray.load_workflow(TRIAGE), {"ticket": "?"}, model=server.model("This is not a bug").spec)
    with pytest.raises(nova_ray.BadOutput, match=r"no valid Literal in 3 tries"):
        run.result()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "version"),
        ("type: model", "type: oracle", "nodes.classify"),
        ("save: kind", "save: sort", "node classify: there is no field 'sort'"),
        ("save: kind", "saev: kind", "saev"),
        ("{{ ticket }}", "{{ tikcet }}", "no field 'tikcet'"),
        ("agent: MARS", "agent: NOBODY", "no agent 'NOBODY'"),
        ("from: count,", "from: cuont,", "'cuont', which is not one of its steps"),
        ("kind == 'bug'", "kind == bug", "Text needs quotes"),
        ("kind == 'bug'", "__import__('os')", "no field '__import__'"),
        ("kind == 'bug'", "kind.__class__", "not allowed"),
        ("kind == 'bug'", "9**9**9", "not allowed"),
        ("  answer:", "  classify:", "duplicate key"),
        ("  answer:", "\tanswer:", "line 20"),
        ("version: 1", "version: !!python/name:os.system", "line 2"),
        ("version: 1", "version: &a [*a, *a]", "expands to more"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, old, new, message):
    write(tmp_path, {"bad.yaml": TRIAGE.read_text().replace(old, new)})
    with pytest.raises(nova_ray.UsageError, match=f"bad.yaml.*{message}"):
        nova_ray.load_workflow(tmp_path / "bad.yaml")


def test_a_file_that_includes_itself_is_refused(tmp_path):
    write(tmp_path, {"loop.yaml": "name: loop\nnodes: {again: {type: workflow, file: loop.yaml}}"})
    with pytest.raises(nova_ray.UsageError, match="includes itself"):
        nova_ray.load_workflow(tmp_path / "loop.yaml")


def test_mermaid_keeps_conditions_as_text(nova):
    chart = nova("graph", TRIAGE).stdout
    assert "n0 -.->|\"kind == 'bug'\"| n2" in chart
    assert "n3 --> n4" in chart
