"""Real processes and real TLS. The three devices are in network namespaces, where those can be made."""

import asyncio
import contextlib
import re
import shutil
import subprocess

import pytest

from nova_ray.sync.identity import Identity
from nova_ray.sync.link import Link, Message
from tests.clusters import IPS, Network, is_possible
from tests.devices import Machine
from tests.projects import bytes_under, wait_until


def count(machine):
    with machine.memory() as memory:
        return memory.stats()["memories"]


@pytest.mark.skipif(not is_possible(), reason="it needs network namespaces")
def test_three_devices_converge_after_a_partition_loss_and_a_kill(tmp_path):
    names = ["laptop", "head", "worker"]
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(Network(names))
        a, b, c = machines = [
            stack.enter_context(Machine(tmp_path / name, network.enter(name, files=False))) for name in names
        ]
        for machine in machines:
            machine.nova.home.mkdir(parents=True)
        assert "nova serve" in b("sync", "invite", code=2)["reason"]
        for machine in machines:
            machine.start()
        capture = shutil.which("tcpdump") and stack.enter_context(
            subprocess.Popen(
                [*b.before, "tcpdump", "-Z", "root", "-U", "-i", "eth0", "-w", tmp_path / "capture"],
                stderr=subprocess.PIPE,
            )
        )
        stack.callback(lambda: capture and capture.terminate())
        with a.memory() as memory:
            gone = memory.add("The canary sings at dawn")
        for machine in (a, c):
            code = b("sync", "invite")["code"]
            assert machine("sync", "join", code)["problems"] == {}
        assert "used or expired" in a("sync", "join", code, code=2)["reason"]
        assert "whole code" in a("sync", "join", code[:-9], code=2)["reason"]
        wait_until(lambda: count(c) == 1)

        network.ip("worker", "link set eth0 down")
        for machine in machines:
            with machine.memory() as memory:
                memory.add_many([{"text": f"Canary note {n} of {machine.nova.home.parent.name}"} for n in range(4000)])
        with c.memory() as memory:
            memory.forget(gone)
        wait_until(lambda: count(a) == count(b) == 8001)
        assert count(c) == 4000

        c.kill()
        # A queue this short drops packets. Not every kernel has netem.
        tc, slow = [*network.enter("laptop"), "tc", "-s", "qdisc"], "root tbf rate 8mbit burst 4kb limit 6kb"
        subprocess.run([*tc, "add", "dev", "worker", *slow.split()], check=True)
        network.ip("worker", "link set eth0 up")
        c.start()
        logs = c.nova.home / "sync-1/logs"
        wait_until(lambda: len([*logs.glob("*.memory.*")]) == 3)
        c.kill()
        assert count(c) < 12_000
        c.start()
        wait_until(lambda: [*map(count, machines)] == [12_000] * 3, 120)
        wait_until(lambda: all(machine("sync", "status")["state"] == "synced" for machine in machines))
        assert int(re.search(rb"dropped (\d+)", subprocess.check_output([*tc, "show", "dev", "worker"]))[1]) > 20
        recalled = []
        for machine in machines:
            with machine.memory() as memory:
                recalled.append({hit.id for hit in memory.recall("note 1234", k=3)})
            assert b"sings at dawn" not in bytes_under(machine.nova.home)
        assert recalled[0] == recalled[1] == recalled[2]
        assert not capture or (len(seen := (tmp_path / "capture").read_bytes()) > 10**6 and b"anary" not in seen)

        # Two that have only met through the third find each other once they are allowed to look.
        b.kill()
        for machine in (a, c):
            assert not machine.nova("sync", "discovery", "on").returncode
        with a.memory() as memory:
            memory.add("Found by discovery")
        wait_until(lambda: count(c) == 12_001)

        a("sync", "revoke", c("sync", "status")["device"][-9:-1])
        with a.memory() as memory:
            memory.add("Not for the revoked")
        assert c("sync", "now", code=1)["problems"] and count(c) == 12_001 and "was revoked" in a.alerts()

        async def visit(identity):
            with pytest.raises((EOFError, OSError), match=r"ended the link|0 bytes read|reset|SSL"):
                link = await Link.to(a_id, [(IPS["laptop"], 8421)], identity)
                link.send(Message(heads={}))
                await link.receive()

        a_id = next(
            peer["id"] for peer in c("sync", "devices") if peer["id"].startswith(a("sync", "status")["device"][-9:-1])
        )
        for identity in (None, Identity.create(tmp_path / "stranger")):
            network.inside("worker", lambda identity=identity: asyncio.run(visit(identity)))
        assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "laptop/config/nova-ray").rglob("*"))
