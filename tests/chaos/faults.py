"""Each fault is a context: what comes before its `yield` strikes a run in mid-call, and what comes after ends it."""

import contextlib
import signal
import time

from nova_actors.journal import journal
from nova_actors.journal.checkpoints import FILE as CHECKPOINTS
from nova_actors.oversight.audit import FILE as AUDIT
from tests.mock_model import Failure, Text
from tests.projects import wait_until

AGENTS = r"ray::(AgentActor|[a-z])"  # a busy one is titled after its step
FAULTS = {}
"""By name: the fault, and whether the server's processes outlive it."""


def fault(name, *, gentle=False):
    def register(function):
        FAULTS[name] = contextlib.contextmanager(function), gentle
        return function

    return register


def killing(title):
    def kill(rig, job):
        rig.signal(title, signal.SIGKILL)
        yield

    return kill


for name, title in {
    "the owner": "ray::Owner",
    "the gateway": "ray::Gateway",
    "the sandbox host": "ray::SandboxHost",
    "the memory": "ray::MemoryHost",
    "the agents": AGENTS,
    "the web app": "ray::ServeReplica",
    "the proxy": "ray::ProxyActor",
    "the node": "raylet",
}.items():
    fault(f"kill {name}")(killing(title))


@fault("kill the server")
def kill_server(rig, job):
    rig.served.process.kill()
    yield


@fault("kill the driver")
def kill_driver(rig, job):
    rig.driver.kill()
    yield


@fault("tear the journal's tail")
def tear_tail(rig, job):
    rig.signal("ray::Owner", signal.SIGKILL)
    wait_until(lambda: not journal.is_owned(folder := rig.store.folder(job.id)) and folder)
    last = max(rig.store.folder(job.id).glob("*.arrows"))
    # What a power cut leaves of a commit: its start, or scattered parts of it.
    content = last.read_bytes()
    end = content.rindex(chain := job.records()[-1].chain) + len(chain) + 7 & ~7
    torn = job.chance.choice([b"\xff\xff\xff\xff\x58\x01\0\0\x14\0\0\0", b""]) + job.chance.randbytes(
        job.chance.randrange(300)
    )
    last.write_bytes(content[:end] + torn + content[end + len(torn) :])
    yield


@fault("damage the indexes", gentle=True)
def damage_indexes(rig, job):
    for path in (rig.store.folder(job.id) / CHECKPOINTS, rig.store.home / AUDIT):
        with path.open("r+b" if path.exists() else "wb") as file:
            file.seek(job.chance.choice([0, 4096, 9000]))
            file.write(job.chance.randbytes(5000))
    yield
    assert rig.served("GET", "/api/audit", params={"run": job.id})["items"]


def providing(*troubles, rubbish=False):
    def provide(rig, job):
        job.trouble += job.chance.choices(troubles, k=job.chance.randint(1, 7))
        job.was_fed_rubbish = rubbish
        yield

    return provide


def hang_up():
    time.sleep(0.5)
    raise ConnectionError


fault("the provider times out", gentle=True)(providing(hang_up, lambda: Failure(504), lambda: Failure(408)))
fault("the provider throttles", gentle=True)(
    providing(lambda: Failure(429, headers={"retry-after-ms": 200}), lambda: Failure(529))
)
fault("the provider sends rubbish", gentle=True)(
    providing(
        lambda: Failure(200, charged=True), lambda: Failure(500, charged=True), lambda: Text("\0\ud83d", broken=True)
    )
)


@fault("exhaust the budget", gentle=True)
def exhaust(rig, job):
    """The run was started with too little."""
    yield


@fault("hang the agents", gentle=True)
def hang(rig, job):
    stopped = rig.signal(AGENTS, signal.SIGSTOP)
    yield
    time.sleep(job.chance.uniform(1, 4))
    for process in stopped:
        process.send_signal(signal.SIGCONT)


@fault("pull the kill switch", gentle=True)
def halt(rig, job):
    rig.served("PUT", "/api/halt", {"halted": True})
    job.released.set()
    wait_until(lambda: not journal.is_owned(rig.store.folder(job.id)))
    calls = len(job.model.requests)
    yield
    time.sleep(0.3)
    assert len(job.model.requests) == calls, "a call was made after the halt"
    rig.served("PUT", "/api/halt", {"halted": False})


@fault("fill the disk", gentle=True)
def fill_disk(rig, job):
    with (ballast := rig.store.home / "ballast").open("wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while file.write(bytes(1 << 22)):
                pass
        file.truncate(file.tell() - job.chance.choice([0, 8192, 100_000]))
    yield
    wait_until(lambda: not journal.is_owned(rig.store.folder(job.id)))
    ballast.unlink()
