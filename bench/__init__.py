"""Benchmarks. Each module yields rows; `python -m bench` prints them."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peer: float | None = None
    ratio: float | None = None
    target: str | None = None
    met: bool | None = None


def timings(action, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return times


def at_most(name, ours, limit):
    return Row(name, ours, target=f"<= {limit}", met=ours <= limit)


def faster(name, ours, peers, times):
    """Against the best of `peers`, a dict of their times."""
    best = min(peers, key=peers.get)
    ratio = peers[best] / ours
    return Row(f"{name}, against {best}", ours, peers[best], ratio, f">= {times}x", ratio >= times)
