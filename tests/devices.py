"""Devices that sync: in one process with no network, or as real commands."""

import contextlib
import json
import subprocess
import sys

from nova_ray import Memory
from nova_ray.sync.link import Message
from nova_ray.sync.replica import Replica
from nova_ray.sync.service import is_serving
from nova_ray.sync.session import Session
from tests.projects import Nova, wait_until

# What `nova serve` runs for syncing, without the seconds that Ray takes to start.
SERVICE = """
import asyncio, pathlib, sys
from nova_ray.sync.service import serve
asyncio.run(serve(pathlib.Path(sys.argv[1])))
"""


class Device(contextlib.AbstractContextManager):
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.replica = Replica(self.home)
        self.memory, self.book = Memory.open(self.home / "memory", embedder=None), self.replica.book
        (self.home / "workflows").mkdir(exist_ok=True)

    def settle(self):
        while self.replica.settle():
            pass

    def contents(self):
        entries = self.memory.timeline(limit=10**6)
        files = {path.name: path.read_text() for path in (self.home / "workflows").iterdir()}
        return sorted((e.id, e.text, e.pinned, e.until, e.rule) for e in entries), files

    def texts(self):
        return sorted(entry.text for entry in self.memory.timeline(limit=10**6))

    def __exit__(self, *_):
        self.memory.close()
        self.replica.__exit__()


def pair(one, other):
    one.replica.pair(other.book.own)
    other.replica.pair(one.book.own)


class Wire:
    """The messages that are under way between two devices."""

    def __init__(self, one, other):
        self.sessions = [Session(a.replica, b.book.identity.id) for a, b in ((one, other), (other, one))]
        self.inboxes = [[Message()], [Message()]]

    def deliver(self, side, place=0, again=False):
        message = self.inboxes[side][place] if again else self.inboxes[side].pop(place)
        self.inboxes[1 - side] += self.sessions[side].hear(Message.model_validate_json(message.model_dump_json()))

    def drain(self, meddle=lambda message: None):
        while any(self.inboxes):
            side = bool(self.inboxes[1])
            meddle(self.inboxes[side][0])
            self.deliver(side)


def converge(*links):
    """Over these pairs, until nothing changes."""
    devices, before = {device for link in links for device in link}, None
    while True:
        for device in devices:
            device.settle()
        if before == (before := [device.replica.heads() for device in devices]):
            return
        for link in links:
            Wire(*link).drain()


class Machine(contextlib.AbstractContextManager):
    """`before` puts its commands in a network namespace."""

    def __init__(self, folder, before=()):
        self.nova, self.before, self.process = Nova(folder), before, None

    def __call__(self, *args, **options):
        return self.nova.json(*args, before=self.before, cwd=self.nova.home.parent, **options)

    def start(self):
        (self.nova.home / "sync-1").mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(
            [*self.before, sys.executable, "-c", SERVICE, self.nova.home], env=self.nova.env
        )
        wait_until(lambda: is_serving(self.nova.home))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def memory(self):
        return Memory.open(self.nova.home / "memory", embedder=None)

    def alerts(self):
        return json.dumps(self("audit", "--actor", "sync"))

    def __exit__(self, *_):
        if self.process:
            self.kill()
