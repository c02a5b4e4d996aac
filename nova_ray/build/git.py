"""Runs git without touching the user's index, and without running the repository's hooks."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nova_actors.errors import UsageError

REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def run_git(
    folder: Path, *args: str | Path, stdin: bytes = b"", env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    command = ["git", "-C", folder, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *args]
    try:
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            env=inherited | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {}),
        )
    except FileNotFoundError:
        raise UsageError("git is not installed. Install it, then run the command again.") from None


def git(folder: Path, *args: str | Path, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
    done = run_git(folder, *args, stdin=stdin, env=env)
    if done.returncode:
        raise UsageError(f"git {args[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def resolve(folder: Path, revision: str) -> str | None:
    return run_git(folder, "rev-parse", "--quiet", "--verify", revision).stdout.decode().strip() or None


def listed(folder: Path, command: str, *args: str) -> list[str]:
    return git(folder, command, "-z", *args).split("\0")[:-1]


@dataclass(frozen=True)
class Project:
    """The folder being changed: a repository, or a folder within one."""

    root: Path
    prefix: str = ""

    @classmethod
    def find(cls, folder: Path | None) -> "Project":
        """With no folder named, the whole repository around the current one."""
        start = (folder or Path()).expanduser().resolve()
        if not start.is_dir():
            raise UsageError(f"There is no folder {start}. Give --repo the path of a git repository.")
        done = run_git(start, "rev-parse", "--show-toplevel", env={"LC_ALL": "C"})
        if b"not a git repository" in done.stderr:
            raise UsageError(f"{start} is not a git repository. Run `git init` there, or give --repo another folder.")
        root = Path(git(start, "rev-parse", "--show-toplevel"))
        return cls(root, git(start, "rev-parse", "--show-prefix") if folder else "")

    @property
    def folder(self) -> Path:
        return self.root / self.prefix


def start_repository(folder: Path, message: str) -> None:
    identity = "-c", "user.name=nova-ray", "-c", "user.email=nova-ray@localhost", "-c", "commit.gpgsign=false"
    git(folder, "init", "--quiet")
    git(folder, "add", "--all", "--force")
    git(folder, *identity, "commit", "--quiet", "--allow-empty", "--message", message)
