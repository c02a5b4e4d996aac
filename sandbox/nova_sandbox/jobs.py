"""What a sandbox is asked to run, and what it answers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nova_sandbox.machine import Machine

MIB = 1024 * 1024
NOBODY = 65534
TIERS = ("wasi", "process", "gvisor", "vm")
"""The fastest to start comes first."""
NATIVE_FIRST = ("process", "gvisor", "wasi", "vm")
"""The order for a job that may need what wasi lacks."""

Limit = Literal["time", "cpu", "memory", "processes", "disk", "output"]


class SandboxError(Exception):
    """The sandbox cannot start, or cannot run this job. The message gives the remedy."""


class Denied(SandboxError):
    """Policy forbids the job."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    cpu_seconds: float = 3600
    memory_bytes: int = 1024 * MIB
    processes: int = 64
    disk_bytes: int = 256 * MIB
    output_bytes: int = MIB

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 2**62:
                raise SandboxError(
                    f"The limit {'timeout' if name == 'seconds' else name} is {value}. Give one above 0."
                )


@dataclass(frozen=True)
class Environment:
    """An interpreter, and the host folders that a native tier shows read-only for it."""

    python: str
    mounts: tuple[str, ...]
    programs: tuple[str, ...] = ()
    """More folders for PATH."""
    built: tuple[str, ...] = ()
    """Folders that a set-up command made. They are shown in the workspace, under their own names."""


@dataclass(frozen=True)
class Job:
    """A program and the files that it finds in its working folder.

    `args` is the source for `python` and `javascript`, one shell command for `shell` and `setup`, and otherwise
    a command line. `files` are laid over the workspace archive, if there is one; None removes a file.
    """

    program: Literal["python", "javascript", "pytest", "unittest", "shell", "command", "setup"]
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    limits: Limits = Limits()
    tier: str = "auto"
    network: bool = False
    environment: Environment | None = None
    """For a native tier. By default, the interpreter that runs nova-ray."""
    folder: str = "/nova/work"
    """Where a native tier shows the workspace. At the project's own path, an editable install leads to it."""
    setup: str = ""
    """A command that builds the environment from the archive, with the network. Whoever sets this approves it."""
    only: tuple[str, ...] = ()
    """For pytest and unittest: the tests to run, by the names in their events. By default, all."""
    warm: bool = False
    """For pytest and unittest in Linux's process tier: jobs of one archive may take turns in one sandbox.

    Their `files` must not change the runner's configuration. Such a run is quick but not sealed: confirm a pass
    in a fresh sandbox.
    """
    machine: Machine | None = None
    """What a hac.toml describes. With one, the job runs in the vm tier, whichever it names."""

    def on_machine(self) -> "Job":
        """With its machine's tier, network and limits, which is what the policy has to judge."""
        if not self.machine:
            return self
        config, limits = self.machine.config, {}
        if self.network and not config.network.enabled:
            raise SandboxError(f"The job needs the network, but network.enabled is false for the VM {config.vm.name}.")
        for name, size in (("memory_bytes", config.resources.memory_mb), ("disk_bytes", config.resources.disk_mb)):
            own = getattr(self.limits, name)
            limits[name] = size * MIB if own == getattr(Limits, name) else min(own, size * MIB)
        return replace(self, tier="vm", network=config.network.enabled, limits=replace(self.limits, **limits))


@dataclass(frozen=True)
class Execution:
    stdout: str
    stderr: str
    exit_code: int
    seconds: float
    tier: str = ""
    limit: Limit | None = None
    """The limit that ended the program, if one did."""
    events: list[dict[str, Any]] = field(default_factory=list)
    """What a test runner reported, over a channel apart from its output."""
    touched: list[str] = field(default_factory=list)
    """Files of the workspace that the program wrote to, replaced or removed."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The regular files that it created or changed."""

    @property
    def timed_out(self) -> bool:
        return self.limit == "time"


@dataclass
class Usage:
    """What one tier of a sandbox has done."""

    running: int = 0
    jobs: int = 0
    seconds: float = 0
    limits: Counter[str] = field(default_factory=Counter)
    """How many jobs each limit has ended."""
