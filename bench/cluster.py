"""Submitted builds on a real three-node cluster, each with a fault while its attempts wait for the model."""

import itertools
import json
import threading
import time

from bench import Row
from tests import clusters
from tests.projects import CALC, FIX, WRONG, git, repository

ATTEMPTS = 8
CUT_SECONDS = 30


def build(cluster, name, fault):
    """The first half of the replies are wrong and come at once. The others wait for the fault."""
    waiting, released, numbers = threading.Event(), threading.Event(), itertools.count(1)

    def answer(_):
        if (number := next(numbers)) <= ATTEMPTS // 2:
            return WRONG.replace("a * b", str(100 + number))
        if number == ATTEMPTS:
            waiting.set()
        return released.wait(600) and FIX

    model, repo = (
        cluster.server.model(answer),
        repository(cluster.folder / name.replace(" ", "-"), CALC | {"nova.toml": "rounds = 1"}),
    )
    options = "--repo", repo, "--model", model.spec, "--attempts", ATTEMPTS, "--no-plan", "--json"
    started, submitting = (
        time.perf_counter(),
        cluster.nova.start("submit", "Fix add", *options, before=cluster.enter("laptop")),
    )
    while not waiting.wait(1):
        assert submitting.poll() is None, submitting.communicate()
    time.sleep(3)  # for the wrong ones to be tested
    actors = [actor for actor in cluster.listed("actors") if actor["state"] == "ALIVE"]
    assert {actor["node"] for actor in actors if actor["class_name"] == "SandboxHost"} == {"sandbox"}
    assert {actor["node"] for actor in actors if actor["name"].startswith("MARS")} == {"head", "worker"}
    fault(released.set)
    stdout, stderr = submitting.communicate(timeout=600)
    seconds, run = time.perf_counter() - started, json.loads(stdout)
    print(stderr)
    is_verified = run["status"] == "verified" and "a + b" in git(repo, "show", f"{run['branch']}:calc.py")
    yield Row(f"{name}: seconds to a verified branch", seconds, target="verified", met=is_verified)
    yield Row(f"{name}: model calls repeated", len(model.requests) - ATTEMPTS)


def run(folder, options):
    if not clusters.is_possible():
        print("cluster is skipped: it takes root, iproute2 and bubblewrap")
        return

    def kill_worker(release):
        cluster.kill("worker")
        release()
        cluster.start("worker")

    def cut_off_sandbox(release):
        cluster.ip("laptop", "link set sandbox down")
        release()
        time.sleep(CUT_SECONDS)
        cluster.ip("laptop", "link set sandbox up")

    def restart_head(release):
        cluster.kill("head")
        release()
        cluster.start("head")

    with clusters.Cluster(folder) as cluster:
        cluster.start("head", "worker", "sandbox")
        yield from build(cluster, "no fault", lambda release: release())
        yield from build(cluster, "sandbox node cut off", cut_off_sandbox)
        yield from build(cluster, "worker killed", kill_worker)
        yield from build(cluster, "head restarted", restart_head)
