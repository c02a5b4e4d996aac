"""How syncing stands, for the command and the studio."""

import time
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from nova_ray.sync import FOLDER
from nova_ray.sync.replica import Replica

STALE_SECONDS = 30


class Peer(TypedDict):
    id: str
    name: str
    state: Literal["synced", "syncing", "offline", "refusing", "revoked"]
    seen: float | None


class LogRow(TypedDict):
    device: str
    topic: str
    entries: int
    """Signatures count too."""


class SyncStatus(TypedDict):
    state: Literal["off", "synced", "syncing", "offline"]
    device: str
    peers: list[Peer]
    logs: list[LogRow]
    shares: dict[str, str]


def status(home: Path) -> SyncStatus:
    if not (home / FOLDER).exists():
        return SyncStatus(state="off", device="", peers=[], logs=[], shares={})
    with Replica(home) as replica, (book := replica.book).turn():
        peers, devices = [], book.circle.devices
        for key, device in devices.items():
            state, seen = book.fact(f"state {key}", ("offline", None))
            if key in book.circle.revoked or not seen or time.time() - seen > STALE_SECONDS:
                state = "revoked" if key in book.circle.revoked else "offline"
            peers += [Peer(id=key, name=device.name, state=state, seen=seen)] * (key != book.identity.id)
        states = {peer["state"] for peer in peers} - {"revoked"}
        logs = [
            LogRow(device=f"{devices[log[:32]].name} ({log[:8]})", topic=log[33:], entries=head.length)
            for log, heads in book.heads().items()
            for head in heads
        ]
        return SyncStatus(
            state="off"
            if not states
            else "syncing"
            if states & {"syncing", "refusing"}
            else "synced"
            if "synced" in states
            else "offline",
            device=f"{book.own.name} ({book.identity.id[:8]})",
            peers=peers,
            logs=logs,
            shares={name: scope for name, (scope, on) in replica.shares.items() if on},
        )
