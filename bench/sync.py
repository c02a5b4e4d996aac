"""Two devices on loopback, each running what `nova serve` runs for syncing."""

import asyncio
import contextlib
import random
import statistics
import time

from bench import Row, at_most
from nova_ray.sync.exchange import Exchange
from nova_ray.sync.replica import Replica
from tests.devices import Machine
from tests.projects import wait_until

MEMORIES, SINGLES = 100_000, 40


def timed(condition):
    started = time.perf_counter()
    wait_until(condition, 300)
    return time.perf_counter() - started


def written(replica):
    return sum(heads[0].length for log, heads in replica.heads().items() if log.endswith(".memory"))


async def idle_bytes(replica):
    """Both ways, TLS included, through a relay that counts."""
    exchange, total = Exchange(replica), 0
    [peer] = exchange.peers()
    address = exchange.addresses(peer)[0]

    async def pump(reader, writer):
        nonlocal total
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while content := await reader.read(65_536):
                total += len(content)
                writer.write(content)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*address)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1") as server:
        replica.book.keep(f"addresses {peer}", [server.sockets[0].getsockname()])
        assert (await exchange.call(peer, once=True)).is_synced
        await asyncio.sleep(0.2)
    return total


def run(folder, _options):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(3, 9))) for _ in range(20_000)]
    with contextlib.ExitStack() as stack:
        one, other = (stack.enter_context(Machine(folder / name)) for name in ("one", "other"))
        for machine in (one, other):
            machine.nova.home.mkdir(parents=True)
            machine.nova.env["NOVA_CACHE"] = str(folder / "no embedder")
        one.start()
        other("sync", "join", one("sync", "invite", "--host", "127.0.0.1")["code"])
        here, there = (stack.enter_context(machine.memory()) for machine in (one, other))
        source, copy = (stack.enter_context(Replica(machine.nova.home)) for machine in (one, other))
        here.add_many({"text": " ".join(rng.choices(words, k=20))} for _ in range(MEMORIES))
        yield Row(f"{MEMORIES:,} memories: signed into the log, s", timed(lambda: written(source) > MEMORIES))

        other.start()
        seconds = timed(lambda: written(copy) == written(source))
        yield at_most(f"{MEMORIES:,} memories: transferred and verified, s", seconds, 30)
        last = here.timeline(limit=1)[0].id
        yield Row(f"{MEMORIES:,} memories: then indexed by keyword, s", timed(lambda: there.get(last)))
        assert there.stats()["memories"] == MEMORIES

        times = []
        for number in range(SINGLES):
            time.sleep(rng.uniform(0.2, 0.3))
            started, key = time.perf_counter(), here.add(f"One more, number {number}")
            while not there.get(key):
                time.sleep(0.002)
            times.append((time.perf_counter() - started) * 1000)
        yield Row("one memory, from its add until the peer has it: median ms", statistics.median(times))
        yield at_most(
            "one memory, from its add until the peer has it: p95 ms", statistics.quantiles(times, n=20)[-1], 200
        )
        started = time.perf_counter()
        here.forget(key)
        yield Row(
            "a forget, until it has left both devices, s",
            time.perf_counter() - started + timed(lambda: not there.get(key)),
        )
        timed(lambda: copy.heads() == source.heads() and other("sync", "status")["state"] == "synced")
        other.kill()
        yield at_most("a sync with nothing to do, bytes", asyncio.run(idle_bytes(copy)), 10_000)
