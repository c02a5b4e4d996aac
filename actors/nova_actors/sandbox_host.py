"""The actor that runs untrusted code, on a node that offers the resource `sandbox`."""

import asyncio
import functools
import os
import tempfile
import threading
from pathlib import Path

from nova_actors.errors import PolicyDenied, UsageError
from nova_actors.line import Listening
from nova_cluster.local import SCRATCH
from nova_sandbox.jobs import Denied, Execution, Job, SandboxError, Usage
from nova_sandbox.policy import Rules
from nova_sandbox.sandbox import Sandbox


class SandboxHost(Listening):
    def __init__(self) -> None:
        tempfile.tempdir = os.environ.get(SCRATCH)
        self._archives = tempfile.TemporaryDirectory(prefix="nova-archives-")
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    @functools.cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox()

    async def has(self, digest: str) -> bool:
        return Path(self._archives.name, digest).exists()

    async def keep(self, digest: str, archive: bytes) -> None:
        """Keep a workspace, so that each job brings only the files it changes."""
        if not await self.has(digest):
            Path(self._archives.name, digest).write_bytes(archive)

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
        cancel = threading.Event()
        archive = Path(self._archives.name, digest) if digest else None
        try:
            async with self._cores:
                return await asyncio.to_thread(self._sandbox.run, job, archive, cancel, rules=rules, agent=agent)
        except SandboxError as error:
            raise (PolicyDenied if isinstance(error, Denied) else UsageError)(str(error)) from None
        finally:
            cancel.set()
