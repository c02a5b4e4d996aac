"""200 distinct candidates for a small pytest project, from the same mock model, each verified in a sandbox.

None passes, so that neither side can stop early. Ours is the whole `nova build` command, start-up included.
"""

import itertools
import operator
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Annotated, TypedDict

import openai

from bench import faster
from nova_sandbox.environment import own_environment
from tests.mock_model import MockServer
from tests.projects import CALC, WRONG, Nova, repository, write

CANDIDATES = 200


class Results(TypedDict):
    codes: Annotated[list[int], operator.add]


def peer(server, name):
    """LangGraph with no checkpointer, as many at a time as there are cores, and pytest with no plug-ins to load."""
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    client, cores = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none"), threading.Semaphore(os.cpu_count())
    shown = [path for path in ("/usr", "/lib", "/lib64", *own_environment().mounts) if os.path.exists(path)]
    jail = [shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--dev", "/dev", "--tmpfs", "/tmp"]
    jail += [word for path in shown for word in ("--ro-bind", path, path)]

    def attempt(_):
        reply = client.chat.completions.create(
            model=name, max_tokens=500, messages=[{"role": "user", "content": "Fix"}]
        )
        code = re.search(r"(?s)```python\n(.*?)```", reply.choices[0].message.content)[1]
        with cores, tempfile.TemporaryDirectory() as work:
            write(Path(work), CALC | {"calc.py": f"{CALC['calc.py']}\n{code}"})
            test = [
                "--bind",
                work,
                "/project",
                "--chdir",
                "/project",
                sys.executable,
                "-m",
                "pytest",
                "-q",
                "-p",
                "no:cacheprovider",
            ]
            done = subprocess.run([*jail, *test], capture_output=True, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
        assert b"1 failed, 1 passed" in done.stdout, done
        return {"codes": [done.returncode]}

    graph = StateGraph(Results).add_node("attempt", attempt)
    graph.add_conditional_edges(START, lambda _: [Send("attempt", {})] * CANDIDATES)
    assert len(graph.compile().invoke({"codes": []})["codes"]) == CANDIDATES


def run(folder, options):
    server, numbers = MockServer(), itertools.count(100)
    model = server.model(lambda _: WRONG.replace("a * b", str(next(numbers))))
    nova, repo = Nova(folder, **server.env, NOVA_ROUNDS="1"), repository(folder / "repo", CALC)
    nova("doctor")  # builds the guest if need be
    started = time.perf_counter()
    result = nova.json(
        "build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan", "--attempts", CANDIDATES, code=1
    )
    ours = time.perf_counter() - started
    assert sum("fixes 0 of 1" in attempt["outcome"] for attempt in result["attempts"]) == CANDIDATES
    print(result["sandbox"])
    started = time.perf_counter()
    peer(server, model.spec.partition(":")[2])
    yield faster(
        f"{CANDIDATES} candidates verified (s)", ours, {"LangGraph and bubblewrap": time.perf_counter() - started}, 2
    )
    server.shutdown()
