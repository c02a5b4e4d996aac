"""Checks that each part works on this machine, by using it."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.store import Store
from nova_actors.memory.store import is_downloaded
from nova_actors.models.local.weights import EMBEDDED
from nova_actors.models.spec import ModelSpec
from nova_ray.build.git import git
from nova_ray.library import connect
from nova_ray.settings import find_project, load_settings
from nova_sandbox.jobs import TIERS, SandboxError
from nova_sandbox.sandbox import Sandbox
from nova_sandbox.vm.tier import Abilities


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def _git() -> str:
    return git(Path(), "--version")


def _store() -> str:
    store = Store()
    store.create()
    if not os.access(store.home / "runs", os.W_OK):
        raise UsageError(f"{store.home} is not writable. Set NOVA_HOME.")
    return f"{store.home}, {shutil.disk_usage(store.home).free / 1e9:.0f} GB free"


def _model() -> str:
    spec = ModelSpec.parse(load_settings(find_project()).default_model)
    if str(spec) != "local":
        spec.prepare(os.environ)
        return f"{spec} is within reach"
    state = "ready" if EMBEDDED.path.exists() else f"a {EMBEDDED.gigabytes} GB download on first use"
    return f"local, {EMBEDDED.name} ({state}). It suits small jobs only"


def _sandbox() -> str:
    with Sandbox() as sandbox:
        problems = {tier: sandbox.problem_with(tier) for tier in TIERS}
        if not all(problems.values()):
            sandbox.run_python("pass")  # which the policy must allow
    ways = {} if problems["vm"] else {"vm": f" ({Abilities.read()})"}
    lines = [f"{tier}: {problem or 'isolates'}{ways.get(tier, '')}" for tier, problem in problems.items()]
    if all(problems.values()):
        raise SandboxError("\n".join(lines))
    return "\n".join(lines)


def _memory() -> str:
    if is_downloaded():
        return "recall goes by words and meaning"
    return "recall goes by words alone, until `nova memory add` or `recall` downloads the embedder (23 MB)"


def _ray() -> str:
    with connect():
        import ray

        return f"Ray {ray.__version__} starts on loopback, with {ray.cluster_resources()['CPU']:.0f} CPUs"


CHECKS: dict[str, Callable[[], str]] = {
    "git": _git,
    "store": _store,
    "model": _model,
    "sandbox": _sandbox,
    "memory": _memory,
    "ray": _ray,
}


def run_checks() -> Iterator[Check]:
    for name, check in CHECKS.items():
        try:
            yield Check(name, True, check())
        except (NovaError, SandboxError, OSError) as error:
            yield Check(name, False, str(error))
