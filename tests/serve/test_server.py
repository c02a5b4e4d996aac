import concurrent.futures
import itertools
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import openai
import psutil
import pytest
import websockets
from pydantic import BaseModel
from websockets.sync.client import connect

import nova_ray
from tests.mock_model import Text
from tests.projects import ACCEPT, CALC, FIX, NOVA, Nova, git, repository, write
from tests.serving import TOKEN, Served

CLIENTS = Path(__file__).with_name("clients")
needs_clients = pytest.mark.skipif(not (CLIENTS / "node_modules").is_dir(), reason="`make test` installs them")
released = threading.Event()

GATED = """
version: 1
name: gated
state: {topic: {type: string}, text: {type: string}}
nodes:
  write: {type: model, prompt: "Write on {{ topic }}", save: text}
  check: {type: gate, question: "Good?"}
edges: [{from: write, to: check}]
"""
PROGRAM = """
from pydantic import BaseModel
import nova_ray as nova
import beside

class State(BaseModel):
    text: str = ""

flow = nova.Workflow("program", State)

@flow.step(start=True)
async def ask(state, context):
    return {"text": beside.WORD + (await context.ask("Hello")).text}
"""


def answer(prompt):
    if "Slowly" in prompt:
        released.wait(60)
    if "Review the change" in prompt:
        return ACCEPT
    if "Which answer is better" in prompt:
        return '{"reason": "", "better": "neither"}'
    if "Tea or coffee" in prompt and "conversation" not in prompt:
        return '{"reason": "It is mild", "answer": "Tea"}'
    if "calc.py" in prompt:
        return FIX.replace("a + b", "b + a") if "Put b first" in prompt else FIX
    return Text("Hello there, and welcome.", at_limit="Cut" in prompt)


@pytest.fixture(scope="module")
def model(server):
    return server.model(answer)


@pytest.fixture(scope="module")
def served(tmp_path_factory, model, sandbox):
    folder = tmp_path_factory.mktemp("served")
    write(
        folder / "work", {"gated.yaml": GATED, "program.py": PROGRAM, "beside.py": "WORD = 'A: '", "other.json": "{}"}
    )
    nova = Nova(folder, NOVA_MODEL=model.spec, NOVA_ATTEMPTS="1", SPT_NOENV="1")
    with Served(nova, folder / "work") as serving:
        yield serving
        released.set()
    assert serving.process.returncode == 0 and nova.processes() == []


@pytest.fixture
def repo(served, tmp_path):
    return repository(served.folder / tmp_path.name, CALC)


def node(script, *args, env):
    done = subprocess.run(
        ["node", CLIENTS / script, *map(str, args)], env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def gated(served, **options):
    return served("POST", "/api/runs", {"kind": "workflow", "file": "gated.yaml", "input": {"topic": "tea"}}, **options)


def test_a_build_goes_through_its_gates_and_can_be_forked_and_watched(served, repo):
    run = served("POST", "/api/runs", {"kind": "build", "request": "Fix add", "project": repo.name})
    path, questions = f"/api/runs/{run['run_id']}", []
    while (run := served.outcome(run))["status"] == "waiting":
        [gate] = served("GET", f"{path}/gates")["items"]
        questions.append(gate["question"])
        served("POST", f"{path}/gates/{gate['id']}", {"approved": True})
        served("POST", f"{path}/gates/{gate['id']}", {"approved": True}, expect=409)
    assert questions == ["Go ahead with this plan?", "Ship this change?"]
    assert "a + b" in git(repo, "show", f"{run['branch']}:calc.py")
    assert served.nova.json("watch", run["run_id"], "--server", served.url) == run

    served("POST", f"{path}/forks", {"at": "ship", "state": {"hooks": "/hooks.py"}}, expect=403)
    (repo / "part").mkdir()
    served("POST", "/api/runs", {"kind": "build", "request": "Fix", "project": str(repo / "part")}, expect=400)
    fork = served.outcome(served("POST", f"{path}/forks", {"at": "ship"}))
    assert (fork["status"], fork["parent"], fork["model_calls"]) == ("waiting", run["run_id"], 0)
    assert served("POST", f"/api/runs/{fork['run_id']}/cancel")["status"] == "cancelled"
    spend = served("GET", "/api/budgets", params={"project": repo.name})["daily"]["tokens"]
    assert spend == sum(run["tokens"].values())


def test_retries_with_one_key_start_one_run_and_pages_hold_each_run_once(served, model):
    calls, key = len(model.requests), {"headers": {"Idempotency-Key": "once"}}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        [run_id] = {run["run_id"] for run in pool.map(lambda _: gated(served, **key), range(5))}
    assert served.outcome({"run_id": run_id})["status"] == "waiting" and len(model.requests) == calls + 1
    served("POST", "/api/runs", {"kind": "workflow", "file": "gated.yaml"}, expect=409, **key)

    others = [gated(served)["run_id"] for _ in range(2)]
    seen, page = [], {"next": ""}
    while page["next"] is not None:
        page = served("GET", "/api/runs", params={"limit": 2, "cursor": page["next"]})
        seen += [row["run_id"] for row in page["items"]]
        gated(served)
    assert seen[:3] == [*others[::-1], run_id] and len(set(seen)) == len(seen)


def test_a_run_that_runs_out_is_topped_up(served):
    run = served.outcome(served("POST", "/api/runs", {"kind": "workflow", "file": "gated.yaml", "budget": 10}))
    assert run["status"] == "out_of_budget"
    assert served.outcome(served("POST", f"/api/runs/{run['run_id']}/resume", {"budget": 9000}))["status"] == "waiting"


def test_dropping_the_stream_leaves_the_run_alive_and_a_cursor_loses_no_event(served):
    released.clear()
    run_id = served("POST", "/api/runs", {"kind": "workflow", "file": "gated.yaml", "input": {"topic": "Slowly"}})[
        "run_id"
    ]
    first = list(itertools.islice(served.events(run_id), 2))
    address = f"ws://127.0.0.1:{served.port}/api/runs/{run_id}/events?cursor=2"
    with (
        connect(address, subprotocols=["nova", f"bearer.{TOKEN}"]) as stream,
        connect(address, additional_headers=served.headers),
    ):
        rest = [json.loads(stream.recv())]
        watching = served.nova.start("watch", run_id, "--json")
        watching.stderr.readline()
        released.set()
        rest += map(json.loads, stream)
    *events, end = first + rest
    assert [event["id"] for event in events] == list(range(end["cursor"])) and end["status"] == "waiting"
    assert list(served.events(run_id, headers={"Last-Event-ID": "1"})) == rest
    assert json.loads(watching.communicate()[0])["status"] == "waiting" and watching.returncode == 3


def test_a_python_workflow_runs_with_its_own_imports_as_they_are_now(served):
    order = {"kind": "workflow", "file": "program.py"}
    write(served.folder, {"beside.py": "WORD = 'Later: '"})
    assert served.outcome(served("POST", "/api/runs", order))["state"]["text"].startswith("Later: Hello")
    assert "no field 'x'" in served("POST", "/api/runs", order | {"input": {"x": 1}}, expect=400)["error"]["message"]


def test_workflows_agents_and_memory(served):
    assert served("GET", "/api/workflows")["items"] == [{"file": "gated.yaml", "name": "gated"}]
    assert "write" in served("GET", "/api/workflows/gated.yaml")["mermaid"]
    assert (
        len(served("GET", "/api/agents", params={"cursor": served("GET", "/api/agents?limit=20")["next"]})["items"])
        == 1
    )
    key = served("POST", "/api/memories", {"text": "The zebra is called Zed"})["id"]
    assert served("GET", "/api/memories?query=zebra")["items"][0]["id"] == key
    assert served("DELETE", f"/api/memories/{key}") == {"forgotten": 1}


def test_strangers_other_origins_other_folders_and_floods_are_refused(served, tmp_path):
    def status(path, **headers):
        return httpx.get(served.url + path, headers=headers).status_code

    assert [status(path) for path in ("/healthz", "/.well-known/agent-card.json")] == [200, 200]
    assert {status(path, Authorization="Bearer no") for path in ("/api/runs", "/v1/models", "/mcp", "/a2a")} == {401}
    assert status("/api/runs", Host="rebound.example", **served.headers) == 403
    assert status("/api/runs", Origin="http://127.0.0.1:1", **served.headers) == 403
    assert status("/api/runs", Origin=served.url, **served.headers) == 200
    with pytest.raises(websockets.InvalidStatus):
        connect(f"ws://127.0.0.1:{served.port}/api/runs/{gated(served)['run_id']}/events")

    (served.folder / "link").symlink_to(outside := repository(tmp_path / "outside", CALC))
    for project in (str(outside), "link", ".."):
        served("POST", "/api/runs", {"kind": "build", "request": "Fix add", "project": project}, expect=403)
    write(
        served.folder,
        {"outer.yaml": "{version: 1, name: o, state: {}, nodes: {a: {type: workflow, file: link/x.yaml}}}"},
    )
    assert "outside the folders" in served.http.get("/api/workflows/outer.yaml").text
    for content in (b" " * 5_000_000, iter([b" " * 1_000_000] * 5)):
        assert served.http.post("/api/runs", content=content).status_code == 413
    for content in (b"[" * 100 + b"]" * 100, b"[" * 100_000, b'{"kind": "debate", "question": "\\ud800"}'):
        served("POST", "/api/runs", content=content, headers={"Content-Type": "application/json"}, expect=400)

    family = psutil.Process(served.process.pid).children(recursive=True)
    listening = {c.laddr.ip for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"}
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1"}


def test_the_rate_is_limited_and_strangers_do_not_use_up_the_users():
    from starlette.requests import HTTPConnection

    from nova_ray.serve.guard import Guard

    def refusal(token):
        headers = [(b"host", b"localhost"), (b"authorization", b"Bearer " + token)]
        return guard._refusal(HTTPConnection({"type": "http", "path": "/api/runs", "headers": headers}))

    guard = Guard(None, ["right"], [])
    assert any(refusal(b"wrong")[0] == 429 for _ in range(100_000)) and refusal(b"right") is None


def test_the_openai_client_talks_to_an_agent_a_debate_and_a_swarm(served, model):
    client = openai.OpenAI(base_url=f"{served.url}/v1", api_key=TOKEN)
    assert {"nova/mars", "nova/debate", "nova/swarm"} <= {each.id for each in client.models.list()}

    def ask(name, text, **options):
        messages = [
            {"role": "developer", "content": "Be brief"},
            {"role": "user", "content": [{"type": "text", "text": text}]},
        ]
        return client.chat.completions.create(model=name, messages=messages, seed=1, **options)

    spent = model.total
    first, *middle, last, usage = ask("nova/mars", "Hi", stream=True, stream_options={"include_usage": True})
    assert (first.choices[0].delta.role, last.choices[0].finish_reason) == ("assistant", "stop")
    assert "".join(chunk.choices[0].delta.content for chunk in middle) == "Hello there, and welcome."
    assert usage.usage.total_tokens == model.total - spent and "Be brief" in model.prompts[-1]
    assert ask("nova/mars", "Cut").choices[0].finish_reason == "length"
    assert ask("nova/debate", "Tea or coffee?").choices[0].message.content == "Tea"
    assert ask("nova/swarm", "Hi").choices[0].message.content == "Hello there, and welcome."
    with pytest.raises(openai.NotFoundError):
        ask("gpt", "Hi")

    released.clear()
    with ask("nova/mars", "Slowly", stream=True) as stream:
        run_id = next(stream).id.removeprefix("chatcmpl-")
    assert served.outcome({"run_id": run_id})["status"] == "cancelled"


@needs_clients
@pytest.mark.parametrize("way", ["http", "stdio"])
def test_an_mcp_client_builds_runs_code_and_remembers(served, repo, way):
    seen = node("mcp.mjs", repo, *([f"{served.url}/mcp"] if way == "http" else [NOVA, "mcp"]), env=served.nova.env)
    assert seen["build"]["status"] == "verified" and "a + b" in git(repo, "show", f"{seen['build']['branch']}:calc.py")
    assert "Baseline: 1 passing, 1 failing" in seen["progress"] and seen["report"]["diff"] == seen["build"]["diff"]
    assert seen["ran"]["stdout"] == "42\n" and "Tuesdays" in seen["recalled"] and "Tea?" in str(seen["prompt"])
    assert seen["outside"]["isError"] and "outside the folders" in seen["outside"]["content"][0]["text"]


@needs_clients
def test_an_a2a_client_streams_a_build_through_its_gates(served, repo):
    seen = node("a2a.mjs", repo, served.url, env=served.nova.env)
    states = [state.removeprefix("TASK_STATE_") for state in seen["states"]]
    assert (states[0], states.count("INPUT_REQUIRED"), states[-1]) == ("SUBMITTED", 2, "COMPLETED")
    assert "Verified" in seen["artifacts"][0] and "+    return a + b" in seen["artifacts"][1]


@needs_clients
def test_an_editor_cancels_asks_for_a_change_and_applies_it(served, repo):
    released.clear()
    seen = node("acp.mjs", repo, NOVA, "acp", env=served.nova.env)
    assert seen["endings"] == ["cancelled", "end_turn", "end_turn"]
    assert [call["title"].split()[0] for call in seen["asked"]] == ["Go", "Ship", "Ship", "Apply"]
    [diff] = seen["asked"][1]["content"]
    assert (diff["path"], diff["oldText"]) == (str(repo / "calc.py"), CALC["calc.py"]) and "a + b" in diff["newText"]
    plans = [update["entries"] for update in seen["updates"] if update["sessionUpdate"] == "plan"]
    assert (plans[0][0]["status"], plans[-1][-1]["status"]) == ("pending", "completed")
    assert "b + a" in (repo / "calc.py").read_text()


class Box(BaseModel):
    said: list[str] = []


def test_agents_use_outside_mcp_tools_under_policy_and_a_remote_agent_joins_a_team(served, runtime, server, tmp_path):
    rule = 'package nova.sandbox\nimport rego.v1\ndeny contains "no loops" if contains(input.arguments.code, "while")'
    write(tmp_path, {".nova/policy/own.rego": rule})
    tools = {"url": f"{served.url}/mcp", "headers": served.headers, "agents": ["clerk"], "tools": ["run_*"]}
    remote = {"url": served.url, "headers": served.headers}
    settings = nova_ray.ModelSettings(mcp={"box": tools}, a2a={"scout": remote})
    calls = [("box_run_code", {"code": code}) for code in ("print(6 * 7)", "while 1: pass")]
    model = server.model([Text(calls=calls), "Done", "Plain"])
    agents = [nova_ray.Agent(name=name, memory_tokens=0) for name in ("clerk", "other", "scout")]
    flow = nova_ray.Workflow("outside", Box)

    @flow.step(start=True)
    async def use(state, context):
        said = [(await context.acting_as(agent).ask("Work")).text for agent in agents[:2]]
        return {"said": [*said, await nova_ray.Team(agents[0], agents[2:]).assign(context, "/ask Hi")]}

    run = runtime.start(flow, model=model.spec, settings=settings, project=tmp_path)
    assert run.result().said == ["Done", "Plain", "Hello there, and welcome."]
    assert [[tool["function"]["name"] for tool in r.get("tools", [])] for r in model.requests[::2]] == [
        ["box_run_code"],
        [],
    ]
    assert "42" in model.prompts[1] and "Policy denies this: no loops" in model.prompts[1]
    assert runtime.replay(flow, run.id).divergence is None
    assert TOKEN.encode() not in b"".join(p.read_bytes() for p in runtime.store.folder(run.id).glob("*.arrows"))


def test_schemathesis_finds_no_server_error(served):
    run_id = served.outcome(gated(served))["run_id"]
    write(served.nova.home, {"schemathesis.toml": f'[parameters]\n"path.run_id" = "{run_id}"\n"query.project" = ""'})
    command = [
        Path(sys.executable).with_name("st"),
        "run",
        f"{served.url}/openapi.json",
        "-H",
        f"Authorization: Bearer {TOKEN}",
    ]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing", "--seed", "1"]
    command += ["--max-examples", os.environ.get("FUZZ_EXAMPLES", "8"), "--generation-database", "none"]
    done = subprocess.run(command, cwd=served.nova.home, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_over_tls_a_killed_servers_runs_resume_when_it_is_back(nova, model, tmp_path):
    assert "--cert" in nova("serve", "--host", "0.0.0.0").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in nova("serve", "--port", taken.getsockname()[1]).stderr
    write(tmp_path / "work", {"gated.yaml": GATED})
    request = (
        "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, capture_output=True, check=True)
    tls = tmp_path / "work", "--cert", tmp_path / "cert", "--key", tmp_path / "key"
    trust = ssl.create_default_context(cafile=tmp_path / "cert")
    released.clear()
    with Served(nova, *tls, verify=trust) as first:
        run = first(
            "POST",
            "/api/runs",
            {"kind": "workflow", "file": "gated.yaml", "input": {"topic": "Slowly"}, "model": model.spec},
        )
        first.process.kill()
    while nova.processes():
        time.sleep(0.05)
    released.set()
    with Served(nova, *tls, verify=trust) as second:
        while (status := second.outcome(run)["status"]) == "interrupted":
            time.sleep(0.05)
        assert status == "waiting" and second.url.startswith("https")
