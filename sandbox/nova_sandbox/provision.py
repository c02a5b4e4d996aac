"""Environments that a project's set-up command builds in the sandbox. They are kept by what they were built from."""

import dataclasses
import hashlib
import os
import re
import shlex
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from nova_sandbox.environment import base_environment, with_node
from nova_sandbox.folders import cache_folder
from nova_sandbox.jobs import MIB, Environment, Execution, Job, Limits, SandboxError

FORMAT = "1"
RESULTS = (".venv", "node_modules")
LIMITS = Limits(seconds=1800, memory_bytes=8192 * MIB, processes=512, disk_bytes=16384 * MIB, output_bytes=64 * MIB)
LOCK_FILE = re.compile(
    r"(^|/)([^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|[^/]+\.lock|pylock[^/]*\.toml"
    r"|pyproject\.toml|setup\.(py|cfg)|Pipfile|package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml)$"
)
VENV = "{python} -m venv .venv >/dev/null 2>&1 || {python} -m venv --without-pip .venv; . .venv/bin/activate\n"

Run = Callable[[Job, Callable[[Path], None]], Execution]
"""Runs a job, and shows its working folder to a function before that is removed."""


def setup_job(job: Job) -> Job:
    """It gets the snapshot alone, so that what a model wrote never runs with the network."""
    base = with_node(base_environment(), None)
    return Job("setup", (job.setup,), limits=LIMITS, tier=job.tier, network=True, environment=base, folder=job.folder)


def shell_script(job: Job) -> str:
    assert job.environment
    return VENV.format(python=shlex.quote(job.environment.python)) + job.args[0]


def home_of(job: Job, archive: zipfile.ZipFile | None) -> Path:
    key = hashlib.sha256(repr((FORMAT, job.setup, job.folder, sys.version, base_environment())).encode())
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", job.setup)}
    for name in sorted(archive.namelist() if archive else []):
        if archive and (name in named or LOCK_FILE.search(name)):
            key.update(name.encode() + hashlib.sha256(archive.read(name)).digest())
    return cache_folder() / "environments" / key.hexdigest()[:24]


def provide(job: Job, archive: Path | None, run: Run) -> Environment:
    home = home_of(job, zipfile.ZipFile(archive) if archive else None)
    setup = setup_job(job)
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):
            if not home.exists():
                _build(setup, home, run)
    except OSError as error:
        raise SandboxError(f"Cannot store the environment: {error}. Set NOVA_CACHE to a folder with room.") from None
    assert setup.environment
    return dataclasses.replace(
        setup.environment,
        python=f"{job.folder}/.venv/bin/python",
        programs=(f"{job.folder}/node_modules/.bin", *setup.environment.programs),
        built=tuple(str(path) for path in sorted(home.iterdir())),
    )


def _build(setup: Job, home: Path, run: Run) -> None:
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()

        def keep(work: Path) -> None:
            for name in RESULTS:
                if (work / name).is_dir() and not (work / name).is_symlink():  # a link could lead anywhere on the host
                    shutil.move(work / name, draft / name)

        done = run(setup, keep)
        if done.exit_code:
            ending = f"was stopped at the {done.limit} limit" if done.limit else f"exited with {done.exit_code}"
            output = (done.stderr.strip() or done.stdout.strip())[-1500:]
            raise SandboxError(f"The set-up command {setup.args[0]!r} {ending}. Correct it.\n{output}".strip())
        os.rename(draft, home)
