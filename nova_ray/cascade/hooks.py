"""A user's functions, called before and after each phase and whenever work changes level."""

import functools
import os
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nova_actors.errors import UsageError

if TYPE_CHECKING:
    from nova_actors.workflow.context import Context

PHASES = ("plan", "validate", "specify", "execute", "merge", "replan", "verify", "review", "refine", "consult", "ship")
NAMES = (*(f"{when}_{phase}" for when in ("before", "after") for phase in PHASES), "on_transition")


@dataclass(frozen=True)
class Event:
    run_id: str
    name: str
    state: Any = None
    """For a phase: the build, with `request`, `plan`, `changes`, `winner`, `branch` and more."""
    source: str = ""
    target: str = ""
    about: str = ""
    """For a transition: who hands what to whom."""


@functools.lru_cache(maxsize=256)
def _run_file(path: str, *_once_for: object) -> dict[str, Any]:
    return runpy.run_path(path)


def load_hooks(path: str, run_id: str = "") -> dict[str, Callable[[Event], object]]:
    """The hooks of one run share the file's variables, until it is edited."""
    try:
        defined = _run_file(path, run_id, os.stat(path).st_mtime_ns)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot load the hooks in {path}: {type(error).__name__}: {error}.") from None
    hooks = {name: f for name, f in defined.items() if name.startswith(("before_", "after_", "on_")) and callable(f)}
    if unknown := hooks.keys() - NAMES:
        raise UsageError(
            f"{path} defines {min(unknown)}, which is no hook. The hooks are on_transition, "
            f"and before_ or after_ with one of: {', '.join(PHASES)}."
        )
    return hooks


async def announce(context: "Context", path: str | None, name: str, **facts: Any) -> None:
    """A hook is an effect: once it has returned, no resume calls it again."""
    from nova_actors.remote import perform

    async def call() -> None:
        await perform(hook, Event(context.run_id, name, **facts))

    if path and (hook := (await perform(load_hooks, path, context.run_id)).get(name)):
        await context.effect(name, call)
