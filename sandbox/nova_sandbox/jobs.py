"""What a sandbox is asked to run, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Literal

MIB = 1024 * 1024

Limit = Literal["time", "memory", "output"]


class SandboxError(Exception):
    """The sandbox cannot start, or cannot run this job. The message gives the remedy."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    memory_bytes: int = 512 * MIB
    output_bytes: int = MIB
    file_bytes: int = 256 * MIB


@dataclass(frozen=True)
class Job:
    """A program and the files that it finds in its working folder.

    `args` is Python source for the program `python`, and the command line for a test runner.
    `files` are laid over the workspace archive, if there is one.
    """

    program: Literal["python", "pytest", "unittest"]
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    limits: Limits = Limits()


@dataclass(frozen=True)
class Execution:
    stdout: str
    stderr: str
    exit_code: int
    seconds: float
    limit: Limit | None = None
    """The limit that ended the program, if one did."""
    events: list[dict[str, Any]] = field(default_factory=list)
    """What a test runner reported, over a channel apart from its output."""
    touched: list[str] = field(default_factory=list)
    """Files of the workspace that the program wrote to, replaced or removed."""

    @property
    def timed_out(self) -> bool:
        return self.limit == "time"
