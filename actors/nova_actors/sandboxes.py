"""The sandbox hosts of a cluster, one to a tagged node, and which of them gets a job."""

import asyncio
import contextlib
import itertools
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import ray

from nova_actors.errors import ActorLost, Halt, UsageError
from nova_actors.journal import switch
from nova_actors.line import Line, line_to
from nova_actors.remote import Remote, on_node
from nova_actors.sandbox_host import SandboxHost
from nova_cluster import tags

T = TypeVar("T")
Tell = Callable[[str], Awaitable[None]]

FRESH_SECONDS, POLL_SECONDS = 2, 0.25
PATIENCE_SECONDS = 900
TRIES = 3  # a job may itself be what kills its hosts


class NoSuchTier(UsageError):
    pass


@dataclass
class Host:
    remote: Remote
    tiers: frozenset[str]
    busy: int = 0
    recovery: asyncio.Task[None] | None = None
    shipping: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def line(self) -> Line:
        return line_to(self.remote)

    def offers(self, tier: str) -> bool:
        return tier == "auto" or not self.tiers or tier in self.tiers

    @property
    def is_up(self) -> bool:
        return not self.recovery or self.recovery.done()


class Sandboxes:
    def __init__(self) -> None:
        self._hosts: dict[str, Host] = {}
        self._lost: list[Host] = []
        self._halted_in: Path | None = None
        self._numbers, self._checked = itertools.count(1), -math.inf

    def hosts(self) -> list[Host]:
        """Starts one on each node that has joined since the last look."""
        if time.monotonic() - self._checked > FRESH_SECONDS:
            self._checked = time.monotonic()
            nodes = {node.id: node for node in tags.members() if node.alive and node.runs_sandboxes}
            self._lost += [self._hosts.pop(gone) for gone in self._hosts.keys() - nodes.keys()]
            for node in (node for node in nodes.values() if node.id not in self._hosts):
                name = "nova.sandbox" + f"-{(number := next(self._numbers))}" * (number > 1)
                options = {"resources": {tags.SANDBOX: 1}, "scheduling_strategy": on_node(node.id)}
                self._hosts[node.id] = Host(Remote.start(SandboxHost, name, node.tiers, **options), node.tiers)
        return list(self._hosts.values())

    def halt(self, home: Path | None) -> None:
        """End every job and warm sandbox, for the kill switch in this store. With none, it has been lifted."""
        if bool(home) != bool(self._halted_in):
            self._halted_in = home
            for host in self._hosts.values():
                host.remote.send("halt", switch.explanation(home) if home else "")

    async def use(self, tier: str, work: Callable[[Host], Awaitable[T]], tell: Tell, *, had_one: bool) -> T:
        """On the least busy host with this tier, or another if that is lost. `tell` hears what is waited for.

        A run that `had_one` waits for it: after a restart of the head, the other nodes take a while to join.
        """
        for tries in itertools.count(1):
            host = self._least_busy(tier) or await self._wait_for(tier, tell, had_one)
            if self._halted_in and switch.state(self._halted_in) is None:  # lifted a moment ago
                self.halt(None)
                await host.remote.call("ping")
            host.busy += 1
            try:
                return await work(host)
            except ActorLost:
                if host.is_up:
                    host.recovery = asyncio.create_task(host.remote.restarted())
                if tries == TRIES:
                    raise
            finally:
                host.busy -= 1
        raise AssertionError

    def _least_busy(self, tier: str) -> Host | None:
        able = (host for host in self.hosts() if host.is_up and host.offers(tier))
        return min(able, key=lambda host: host.busy, default=None)

    async def _wait_for(self, tier: str, tell: Tell, had_one: bool) -> Host:
        knew_any = bool(self._hosts)
        resource = f"{tags.SANDBOX}-{tier}" if knew_any and tier != "auto" else tags.SANDBOX
        if (had_one and not knew_any) or any(host.offers(tier) for host in (*self._hosts.values(), *self._lost)):
            await tell("Waiting for a sandbox node: the last one was lost.")
        elif tags.autoscaler_offers(resource):
            await tell(f"Waiting for the autoscaler to add a node with the resource {resource!r}.")
        elif knew_any:
            raise NoSuchTier(f"No sandbox node is tagged for the {tier} tier.")
        else:
            raise UsageError("The cluster has no node tagged 'sandbox'. Add one with `nova node sandbox`, and resume.")
        demand = _NOTHING.options(name="a sandbox node", resources={resource: 1}).remote()  # what an autoscaler sees
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    while not (host := self._least_busy(tier)):
                        if self._hosts and not knew_any:
                            return await self._wait_for(tier, tell, had_one)  # one has come, with other tiers
                        await asyncio.sleep(POLL_SECONDS)
                    return host
            raise Halt("paused", f"No sandbox node came in {PATIENCE_SECONDS // 60} minutes. Add one, and resume.")
        finally:
            ray.cancel(demand)
            await tell("")


_NOTHING: Any = ray.remote(num_cpus=0)(lambda: None)
