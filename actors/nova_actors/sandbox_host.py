"""The actor that runs untrusted code, on a node that offers the resource `sandbox`."""

import asyncio
import concurrent.futures
import functools
import os
import tempfile
import threading
import time
from collections.abc import Collection
from pathlib import Path

from nova_actors import metrics
from nova_actors.errors import Halt, PolicyDenied, UsageError
from nova_actors.line import Listening
from nova_cluster.local import SCRATCH
from nova_sandbox.jobs import NATIVE_FIRST, TIERS, Denied, Execution, Job, SandboxError, Usage
from nova_sandbox.policy import Rules
from nova_sandbox.sandbox import Sandbox

KEPT_SECONDS = 600


class SandboxHost(Listening):
    def __init__(self, tiers: Collection[str]) -> None:
        """With no `tiers`, it runs all that work here."""
        self._tiers = tiers
        self._running: set[threading.Event] = set()
        self._halted = ""
        self._used: dict[str, float] = {}
        tempfile.tempdir = os.environ.get(SCRATCH)
        self._archives = tempfile.TemporaryDirectory(prefix="nova-archives-")
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    @functools.cached_property
    def _sandbox(self) -> Sandbox:
        sandbox = Sandbox()
        for tier in set(TIERS) - set(self._tiers or TIERS):
            sandbox.withhold(tier, "The node is not tagged for it.")
        return sandbox

    async def warm(self) -> None:
        """Have the usual tier started and checked."""
        await self.obstacle(Job("python", tier=NATIVE_FIRST[0]), (), "")

    async def halt(self, reason: str) -> None:
        """With a reason, end every job and refuse new ones. Without one, take them again."""
        self._halted = reason
        for cancel in self._running if reason else ():
            cancel.set()
        while reason and self._running:
            await asyncio.sleep(0.01)
        if reason and (sandbox := vars(self).pop("_sandbox", None)):
            await asyncio.to_thread(sandbox.close)

    async def has(self, digest: str) -> bool:
        if digest in self._used:
            self._used[digest] = time.monotonic()
        return digest in self._used

    async def keep(self, digest: str, archive: bytes) -> None:
        """Keep a workspace, so that each job brings only the files it changes."""
        is_busy = any(usage.running for usage in self._sandbox.usage().values())
        for idle in [d for d, used in self._used.items() if not is_busy and used < time.monotonic() - KEPT_SECONDS]:
            Path(self._archives.name, idle).unlink()
            del self._used[idle]
        if not await self.has(digest):
            Path(self._archives.name, digest).write_bytes(archive)
            self._used[digest] = time.monotonic()

    async def usage(self) -> dict[str, Usage]:
        return self._sandbox.usage()

    async def obstacle(self, job: Job, rules: Rules, agent: str) -> str:
        """Why the job cannot run on its tier here, or nothing."""
        try:
            await asyncio.to_thread(self._sandbox.check, job, rules, agent)
        except SandboxError as error:
            return str(error)
        return ""

    async def run(self, job: Job, digest: str | None, rules: Rules, agent: str) -> Execution:
        self._running.add(cancel := threading.Event())
        archive = Path(self._archives.name, digest) if digest else None
        try:
            async with self._cores:
                if self._halted:
                    raise asyncio.CancelledError
                done = await asyncio.to_thread(self._sandbox.run, job, archive, cancel, rules=rules, agent=agent)
            metrics.count("sandbox_jobs", 1, agent=agent, tier=done.tier, limit=done.limit or "")
            metrics.count("sandbox_seconds", done.seconds, agent=agent, tier=done.tier)
            return done
        except SandboxError as error:
            raise (PolicyDenied if isinstance(error, Denied) else UsageError)(str(error)) from None
        except (asyncio.CancelledError, concurrent.futures.CancelledError):
            if self._halted:
                raise Halt("halted", self._halted) from None
            raise
        finally:
            cancel.set()
            self._running.discard(cancel)
