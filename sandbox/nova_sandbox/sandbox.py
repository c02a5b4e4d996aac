"""The one interface through which untrusted code runs."""

import dataclasses
import threading
from pathlib import Path
from typing import Self

from nova_sandbox.jobs import Execution, Job, Limits, SandboxError
from nova_sandbox.wasi.pool import LauncherPool
from nova_sandbox.workspace import Workspaces


class Sandbox:
    """Runs each job in a fresh instance with no network, no host files and no host environment."""

    def __init__(self, tier: str = "wasi", *, limits: Limits | None = None) -> None:
        if tier != "wasi":
            raise SandboxError(f"There is no sandbox tier {tier!r}. Use 'wasi'.")
        self._limits = limits or Limits()
        self._pool = LauncherPool()
        self._workspaces = Workspaces()

    def run_python(
        self, source: str, *, timeout: float | None = None, files: dict[str, bytes] | None = None
    ) -> Execution:
        limits = self._limits if timeout is None else dataclasses.replace(self._limits, seconds=timeout)
        return self.run(Job("python", (source,), files=files or {}, limits=limits))

    def run(self, job: Job, archive: Path | None = None, cancel: threading.Event | None = None) -> Execution:
        """Run `job` among the files of a zip archive. Safe to call from several threads."""
        if not 0 < job.limits.seconds <= 86_400:
            raise SandboxError(f"The timeout is {job.limits.seconds} s. Give one above 0, up to 86,400.")
        with self._workspaces.lend(archive, job.files) as workspace:
            done = self._pool.run(job, str(workspace.folder), cancel or threading.Event())
            return dataclasses.replace(done, touched=workspace.touched())

    def close(self) -> None:
        self._pool.close()
        self._workspaces.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
