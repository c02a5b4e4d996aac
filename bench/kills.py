"""Kills a run's owner at random moments, and checks that no acknowledged step is lost.

A step is acknowledged once the step after it has begun, which each step writes to a file of its own.
"""

import contextlib
import os
import random
import signal
import time

import nova_ray as nova
from bench import Row
from tests.flows import Log, tallies, tally
from tests.projects import wait_until


def run(folder, kills):
    chance, begun, lost = random.Random(1), folder / "begun", 0

    async def step(state):
        tally(begun, f"{os.getpid()}:{state.n}")
        return {"n": state.n + 1, "log": [str(state.n)]}

    flow = nova.Workflow("endless", Log)
    flow.step(step, start=True)
    flow.edge(step, step, when=lambda state: True)
    with nova.connect(home=folder / "killed") as runtime:
        for _ in range(kills):
            begun.unlink(missing_ok=True)
            run = runtime.start(flow, run_id="victim")
            wait_until(lambda: tallies(begun))
            time.sleep(chance.uniform(0, 0.1))
            os.kill(int(tallies(begun)[0].split(":")[0]), signal.SIGKILL)
            with contextlib.suppress(nova.NovaError):
                run.result()
            state = runtime.runs.state("victim")
            assert state["log"] == [str(n) for n in range(state["n"])]
            lost += max(int(tallies(begun)[-1].split(":")[1]) - state["n"], 0)
    yield Row(f"Acknowledged steps lost in {kills} kill -9s", lost, target="0", met=lost == 0)
