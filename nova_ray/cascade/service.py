"""Prepares builds and applies their results, for the commands."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nova_actors.errors import UsageError
from nova_actors.journal import types
from nova_actors.journal.journal import is_owned
from nova_actors.journal.store import Store
from nova_actors.journal.types import adapter
from nova_actors.journal.values import Values
from nova_actors.models.calls import TEMPLATE_TOKENS
from nova_ray.agents import DEFAULT_LEAD, load_team, usual_actors
from nova_ray.build import branch
from nova_ray.build.command import find_command, named_program, parse_command
from nova_ray.build.git import Project
from nova_ray.build.snapshot import list_files
from nova_ray.cascade.hooks import load_hooks
from nova_ray.cascade.lessons import learn
from nova_ray.cascade.state import Build
from nova_ray.codemap.tree import Tree, printable
from nova_ray.launch import Flags, Launch, ours
from nova_ray.report import WORKFLOW
from nova_ray.settings import Settings, read_toml
from nova_sandbox.environment import find_environment, with_node

MAX_REQUEST_BYTES = 50_000
SMALLEST_CALL = 256 + TEMPLATE_TOKENS


def new_build(request: str, project: Project, settings: Settings, typed: dict[str, Any], **options: Any) -> Build:
    """Check all that can be checked before anything is downloaded or started. `typed` are the settings from flags."""
    request = _checked(request, 'The request is empty. Say what should change: nova build "Fix the date parser"')
    if settings.budget < SMALLEST_CALL:
        raise UsageError(f"A budget of {settings.budget} tokens is too small for one call. Try --budget 20000.")
    test = settings.test or find_command(project.folder, list_files(project.folder))
    job = parse_command(test, project.folder)
    branch.check_branches(project)
    load_team(project.folder, DEFAULT_LEAD)
    options |= settings.model_dump(include={"attempts", "rounds", "timeout", "window", "tier"})
    own = {
        name
        for name, value in read_toml(project.folder / "nova.toml").items()
        if getattr(settings, name) == value and not typed.get(name)
    }
    if settings.setup:
        options |= {"setup": settings.setup, "setup_approved": "setup" not in own}
    elif not settings.address:  # a sandbox node cannot see this machine's environment, and uses its own
        environment = find_environment(project.folder, named_program(test))
        options["environment"] = with_node(environment, project.folder) if job.program == "shell" else environment
    if settings.hooks:
        if "hooks" in own:
            raise UsageError(
                "Hooks run outside the sandbox, so a project cannot set them. If you trust it, give --hooks."
            )
        options["hooks"] = str(Path(settings.hooks).expanduser().resolve())
        load_hooks(options["hooks"])
    try:
        return Build(request=request, project=project, test=test, lessons=learn(Store(), project.folder), **options)
    except ValidationError as error:
        raise UsageError(f"Bad option: {types.explain(error)}.") from None


def revision(run_id: str, feedback: str, *, yes: bool) -> Build:
    """A new build that starts from where another ended. That run and its branch stay as they are."""
    feedback = _checked(feedback, f'The feedback is empty. Say what should differ: nova revise {run_id} "Handle None"')
    build = stored_build(run_id)
    if is_owned(Store().folder(run_id)) or not build.stages:
        raise UsageError(f"Run {run_id} has no result to revise yet. See `nova show {run_id}`.")
    if not build.project.folder.is_dir():
        raise UsageError(f"{build.project.folder} is gone, so there is nowhere to put a revision.")
    # Work that was never finished stays part of the job.
    objections = [*(task.goal for task in build.pending if task.goal != build.brief), feedback]
    fresh = {
        name: Build.model_fields[name].default
        for name in ("branch", "stuck", "tried", "findings", "breaks_rules", "setbacks", "loops", "results")
    }
    said = {"guidance": [*build.guidance, feedback], "objections": objections, "revises": run_id, "yes": yes}
    return build.model_copy(update=fresh | said | {"lessons": learn(Store(), build.project.folder)})


def _checked(text: str, if_empty: str) -> str:
    if not (text := printable(text).strip()):
        raise UsageError(if_empty)
    if len(text.encode()) > MAX_REQUEST_BYTES:
        raise UsageError(f"The text is longer than {MAX_REQUEST_BYTES:,} bytes. Shorten it.")
    return text


def launch_of(build: Build, settings: Settings, flags: Flags) -> Launch:
    actors = functools.partial(usual_actors, build.project.folder, attempts=build.attempts)
    return Launch(lambda: ours(WORKFLOW), build, build.project.folder, settings, flags, actors, needs_sandbox=True)


def apply(run_id: str) -> tuple[Path, list[str]]:
    build = stored_build(run_id)
    if not (build.winner and build.branch):
        raise UsageError(f"Run {run_id} has no verified change to apply. See `nova show {run_id}`.")
    return apply_change(build.project, tree_of(build), build.branch, _earlier_versions(build))


def tree_of(build: Build) -> Tree:
    """The snapshot with the last change that was verified."""
    return Tree(
        Tree.open(Store().blobs.get(build.snapshot.archive)).archive, build.winner.changes if build.winner else {}
    )


def apply_change(
    project: Project, changed: Tree, name: str, earlier: Sequence[dict[str, bytes | None]] = ()
) -> tuple[Path, list[str]]:
    if not project.folder.is_dir():
        raise UsageError(f"{project.folder} is gone. The change is on its branch, {name}.")
    try:
        return project.folder, branch.apply(project, changed, earlier)
    except branch.Conflict as conflict:
        raise branch.Conflict(f"{conflict} To merge by hand, commit your work and run: git merge {name}") from None


def _earlier_versions(build: Build) -> list[dict[str, bytes | None]]:
    """The changes that this one revises. The user may have applied one of them."""
    versions = []
    while build.revises and Store().folder(build.revises).exists():
        build = stored_build(build.revises)
        versions += [build.changes] if build.branch else []
    return versions


def stored_build(run_id: str) -> Build:
    store = Store()
    progress = store.load(run_id)
    if progress.settings["workflow"] != WORKFLOW:
        raise UsageError(f"Run {run_id} is not a build. See `nova show {run_id}`.")
    try:
        build: Build = types.load(Values(store.blobs), progress.state, adapter(Build))
    except ValidationError as error:
        raise UsageError(f"The state of run {run_id} is not valid: {types.explain(error)}.") from None
    return build
