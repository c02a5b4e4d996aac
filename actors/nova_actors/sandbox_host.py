"""The actor that runs untrusted code, on a node that offers the resource `sandbox`."""

import asyncio
import os
import tempfile
import threading
from pathlib import Path

from nova_actors.errors import UsageError
from nova_actors.remote import Actor
from nova_cluster.local import SCRATCH
from nova_sandbox.jobs import Execution, Job, SandboxError
from nova_sandbox.sandbox import Sandbox


class SandboxHost(Actor):
    def __init__(self) -> None:
        tempfile.tempdir = os.environ.get(SCRATCH)
        self._sandbox: Sandbox | None = None
        self._archives = tempfile.TemporaryDirectory(prefix="nova-archives-")
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def has(self, digest: str) -> bool:
        return Path(self._archives.name, digest).exists()

    async def keep(self, digest: str, archive: bytes) -> None:
        """Keep a workspace, so that each job brings only the files it changes."""
        if not await self.has(digest):
            Path(self._archives.name, digest).write_bytes(archive)

    async def run(self, job: Job, digest: str | None) -> Execution:
        cancel = threading.Event()
        archive = Path(self._archives.name, digest) if digest else None
        try:
            self._sandbox = self._sandbox or Sandbox()
            async with self._cores:
                return await asyncio.to_thread(self._sandbox.run, job, archive, cancel)
        except SandboxError as error:
            raise UsageError(str(error)) from None
        finally:
            cancel.set()
