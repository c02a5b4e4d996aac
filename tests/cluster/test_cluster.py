import contextlib
import subprocess
import sys
import threading

import psutil
import pytest

from tests import clusters
from tests.mock_model import KEY
from tests.projects import ACCEPT, CALC, FIX, git, repository, write

pytestmark = pytest.mark.skipif(not clusters.is_possible(), reason="it takes root, iproute2 and bubblewrap")

PROGRAM = """
import os
from pydantic import BaseModel
import nova_ray as nova

class State(BaseModel):
    words: list[str] = []
    said: str = ""

flow = nova.Workflow("program", State)

async def work(context, attempt):
    import beside
    return f"{beside.WORD} {os.environ['NODE']} {os.path.exists('.env') or os.path.exists('notes.txt')}"

async def lead(context):
    return [each.value for each in await nova.swarm(context, work, len, attempts=2)]

@flow.step(start=True)
async def spread(state, context):
    await nova.together(*(context.ask(str(number)) for number in range(4)))
    leads = (context.delegate(nova.Agent(name=name), lead) for name in "ab")  # so that one is on the worker
    return {"words": sorted({word for words in await nova.together(*leads) for word in words})}

@flow.step
async def confirm(state, context):
    return {"said": await context.gate("Good?")}

flow.edge(spread, confirm)
"""

# What an autoscaler tells the cluster of the nodes that it can add.
AUTOSCALER = f"""
from ray._raylet import GcsClient
from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig
config = ClusterConfig(node_group_configs=[NodeGroupConfig(resources=dict(sandbox=1000), max_count=2)])
GcsClient("{clusters.IPS["head"]}:6379").report_cluster_config(config.SerializeToString())
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with clusters.Cluster(tmp_path_factory.mktemp("cluster")) as made:
        made.start("head", "worker")
        yield made


def test_a_submitted_build_needs_a_sandbox_node_runs_its_tests_only_there_and_comes_back_as_a_branch(cluster):
    repo = repository(cluster.folder / "repo", CALC)
    write(repo, {"draft.txt": "Not committed", ".nova/agents/MARS.toml": 'prompt = "You are OURS."'})
    asked, released = threading.Event(), threading.Event()
    model = cluster.server.model(
        lambda prompt: ACCEPT if "Review" in prompt else asked.set() or (released.wait(120) and FIX)
    )

    refused = cluster("submit", "Fix add", "--repo", repo, "--model", model.spec, "--attempts", 4, "--yes", code=2)
    assert "no node tagged 'sandbox'" in refused["reason"] and not model.requests
    subprocess.run([*cluster.enter("head"), sys.executable, "-c", AUTOSCALER], env=cluster.nova.env, check=True)
    resuming = cluster.nova.start("resume", refused["run_id"], before=cluster.enter("laptop"))
    assert any(line.startswith("Waiting for the autoscaler") for line in resuming.stderr)
    cluster.start("sandbox")
    assert asked.wait(120)
    resuming.kill()
    actors = {actor["name"]: actor for actor in cluster.listed("actors") if actor["state"] == "ALIVE"}
    assert [name for name, actor in actors.items() if actor["node"] == "sandbox"] == ["nova.sandbox"]
    assert {actor["node"] for name, actor in actors.items() if name.startswith("MARS")} == {"head", "worker"}
    assert actors["MARS-1"]["repr_name"] == "MARS-1 (level 3)"
    for name in ("worker", "sandbox"):
        for process in cluster.processes(name):
            with contextlib.suppress(psutil.Error):
                assert KEY not in str(process.environ())
    released.set()

    done = cluster("watch", refused["run_id"])
    assert (done["status"], done["tokens"], done["sandbox"]["tier"]) == ("verified", model.tokens, "process")
    assert "a + b" in git(repo, "show", f"{done['branch']}:calc.py") and model.prompts[0].startswith("You are OURS.")
    assert git(repo, "show", f"{done['branch']}:draft.txt") == "Not committed"
    assert cluster("show", "last") == done and cluster("apply", "last")["changed"] == ["calc.py"]
    names = {task["name"] for task in cluster.listed("tasks")}
    assert any(name.startswith("execute") for name in names) and done["run_id"] not in str(names)


def test_a_submitted_workflow_spreads_over_nodes_without_secrets_and_takes_an_answer(cluster):
    files = {"flow.py": PROGRAM, "beside.py": "WORD = 'on'", ".gitignore": "notes.txt", "nova.toml": "gateways = 2"}
    repo = repository(cluster.folder / "flows", files | {".env": "A=1", "notes.txt": "Mine"})
    model = cluster.server.model("Fine")
    run_id = cluster("submit", "--file", "flow.py", "--model", model.spec, "--detach", cwd=repo)["run_id"]
    assert cluster("watch", run_id, code=3)["gates"][0]["question"] == "Good?"
    done = cluster("approve", run_id, "--comment", "Yes")
    assert done["state"] == {"words": ["on head False", "on worker False"], "said": "Yes"}
    assert done["tokens"] == model.tokens  # though the second gateway cannot reach the head's loopback
    targets = cluster.get(f"{clusters.DASHBOARD}/api/prometheus/sd").json()[0]["targets"]
    assert any("ray_nova_tokens_total" in cluster.get(f"http://{target}/metrics").text for target in targets)

    cluster.nova.env["RAY_AUTH_TOKEN"] = "wrong"
    assert "refused the token" in cluster("submit", "--file", "flow.py", cwd=repo, code=2)["reason"]
