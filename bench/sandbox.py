"""Starting, killing and deciding, on each tier that this machine has; and what many runs leave behind."""

import os
import statistics
import tempfile
from pathlib import Path

import psutil

import nova_ray as nova
from bench import Row, at_most, timings
from nova_sandbox.jobs import Job
from nova_sandbox.policy import Policy, describe

# The target in ms, and how many runs.
STARTS = {"wasi": (25, 1200), "process": (50, 700), "gvisor": (400, 100), "vm": (500, 100)}


def p95_ms(action, count):
    return 1000 * statistics.quantiles(timings(action, count), n=20)[-1]


def traces():
    me = psutil.Process()
    family = [me, *me.children(recursive=True)]
    things = len(family) + len(os.listdir(tempfile.gettempdir())) + len(Path("/proc/mounts").read_text().splitlines())
    return things + sum(process.num_fds() for process in family), sum(process.memory_info().rss for process in family)


def run(folder, options):
    for tier, (target, count) in STARTS.items():
        try:
            sandbox = nova.Sandbox(tier)
        except nova.SandboxError as error:
            print(error)
            continue
        with sandbox:

            def hello(box=sandbox):
                assert box.run_python("print(1)").stdout == "1\n"

            p95_ms(hello, 20)
            before = traces()
            yield at_most(f"{tier}: print(1) at p95, of {count:,} (ms)", p95_ms(hello, count), target)
            after = traces()
            yield at_most(f"{tier}: processes, mounts, files and descriptors left", after[0] - before[0], 0)
            yield Row(f"{tier}: growth in memory over those runs (MB)", (after[1] - before[1]) / 1e6)
            late = p95_ms(lambda box=sandbox: box.run_python("import time; time.sleep(9)", timeout=0.5), 20) - 500
            yield at_most(f"{tier}: from the deadline to the result, at p95 (ms)", late, 100)
    policy, facts = (
        Policy(),
        describe(Job("pytest", env={"A": ""}), "process", ["/opt/env/bin", "/opt/env/lib"], "MARS"),
    )
    yield at_most("A policy decision at p95 (ms)", p95_ms(lambda: policy.denials(facts), 1000), 1)
