"""What tracing costs a swarm, how soon a halt takes hold, and audit queries over a million records."""

import itertools
import os
import statistics
import time

from pydantic import BaseModel

import nova_ray
from bench import Row, at_most, timings
from nova_actors.journal import journal
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.store import Store
from tests.mock_model import MockServer
from tests.projects import CALC, WRONG, Nova, repository
from tests.receiver import Receiver

PAIRS, RUNS, RECORDS = 8, 100, 10_000


class Nothing(BaseModel):
    pass


def tracing(folder, server):
    """The build of `swarm`, in turns without and with an endpoint."""
    numbers, repo, receiver = itertools.count(100), repository(folder / "repo", CALC), Receiver()
    model = server.model(lambda _: WRONG.replace("a * b", str(next(numbers))))
    command = "build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan", "--attempts", 200

    def seconds(**env):
        nova = Nova(folder / f"swarm{next(numbers)}", **server.env, NOVA_ROUNDS="1", **env)
        return timings(lambda: nova.json(*command, code=1), 1)[0]

    pairs = [(seconds(), seconds(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)) for _ in range(PAIRS)]
    print(pairs, len(receiver.spans()) // PAIRS, "spans a run")
    added = statistics.median(traced / plain - 1 for plain, traced in pairs)
    yield at_most("Tracing adds to the swarm (%)", 100 * added, 3)


def halting(folder, server):
    nova, model = Nova(folder / "halt"), server.model("Yes")
    flow = nova_ray.Workflow("busy", Nothing)

    @flow.step(start=True)
    async def work(state, context):
        async def talk():
            for number in itertools.count():
                await context.ask(str(number))

        await nova_ray.together(talk(), context.run_python("while True: pass", timeout=600))

    with nova_ray.connect(home=nova.home, project=folder) as runtime:

        def sandboxes():
            return sum(usage.running for usage in runtime.sandbox_usage().values())

        runtime.start(flow, {}, model=model.spec, budget=10**8)
        while not (sandboxes() and len(model.requests) > 100):
            time.sleep(0.05)
        nova("halt")
        halted, calls = time.perf_counter(), len(model.requests)
        while sandboxes():
            time.sleep(0.005)
        yield at_most("From the end of nova halt until no sandbox runs (s)", time.perf_counter() - halted, 1)
        time.sleep(2)
        yield at_most("Model calls that arrived after it", len(model.requests) - calls, 0)


def auditing(folder):
    nova = Nova(folder / "audit")
    (store := Store(nova.home)).create()
    for number in range(RUNS):
        with Recorder(store, f"run{number}") as recorder:
            recorder.write("start", "", {"workflow": "w"})
            for key in range(RECORDS - 2):
                recorder.write("denial", str(key), {"agent": f"A{key % 21}", "reason": f"Case {number}-{key}."})
            recorder.write("stop", "", {"status": "done", "reason": ""})
    assert sum(1 for _ in journal.read(store.folder("run0"))) == RECORDS
    yield Row("Indexing a million new records (s)", timings(lambda: nova.json("audit"), 1)[0])
    for words in ("--actor A7", "--severity critical", "--run run7", "--text 0-5000.", "--text absent", "--summary"):
        seconds = statistics.median(timings(lambda words=words: nova.json("audit", *words.split()), 3))
        yield at_most(f"nova audit {words} (s)", seconds, 1)


def run(folder, options):
    server = MockServer()
    yield from auditing(folder)
    yield from tracing(folder, server)
    os.environ.update(server.env)
    yield from halting(folder, server)
    server.shutdown()
