"""Plans builds and applies their results, for the commands."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from nova_actors.errors import UsageError
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.models.calls import TEMPLATE_TOKENS
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow import types
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.types import adapter
from nova_ray.agents import load_team
from nova_ray.build import branch
from nova_ray.build.command import find_command, named_program, parse_command
from nova_ray.build.git import Project
from nova_ray.build.snapshot import list_files
from nova_ray.build.state import LEAD, Build
from nova_ray.build.tree import Tree, printable
from nova_ray.report import WORKFLOW
from nova_ray.service import Launch
from nova_ray.settings import Settings, read_toml
from nova_sandbox.environment import find_environment, with_node

MAX_REQUEST_BYTES = 50_000
SMALLEST_CALL = 256 + TEMPLATE_TOKENS


def plan_build(
    request: str, project: Project, settings: Settings, only: Sequence[str] = (), typed_setup: bool = False
) -> Build:
    """Check all that can be checked before anything is downloaded or started."""
    if not (request := printable(request).strip()):
        raise UsageError('The request is empty. Say what should change: nova build "Fix the date parser"')
    if len(request.encode()) > MAX_REQUEST_BYTES:
        raise UsageError(f"The request is longer than {MAX_REQUEST_BYTES:,} bytes. Shorten it.")
    if settings.budget < SMALLEST_CALL:
        raise UsageError(f"A budget of {settings.budget} tokens is too small for one call. Try --budget 20000.")
    test = settings.test or find_command(project.folder, list_files(project.folder))
    job = parse_command(test, project.folder)
    branch.check_branches(project)
    load_team(project.folder, LEAD)
    limits = settings.model_dump(include={"attempts", "rounds", "timeout", "window", "tier"})
    environment = find_environment(project.folder, named_program(test))
    limits["environment"] = with_node(environment, project.folder) if job.program == "shell" else environment
    if settings.setup:
        from_project = read_toml(project.folder / "nova.toml").get("setup") == settings.setup
        limits |= {"setup": settings.setup, "setup_approved": typed_setup or not from_project, "environment": None}
    return Build(request=request, project=project, test=test, only=list(only), **limits)


def launch_of(build: Build) -> Launch:
    """Both functions import Ray, so they are called once it is starting."""

    def flow() -> Workflow[Build]:
        from nova_ray.build.workflow import flow

        return flow

    def actors(model: ModelSpec) -> list[str]:
        from nova_actors.agents.swarm import actor_names

        lead, workers = load_team(build.project.folder, LEAD)
        return [lead.name, *actor_names(workers[0], min(build.attempts, model.concurrency))]

    return Launch(flow, build, build.project.folder, actors)


def apply(run_id: str) -> tuple[Path, list[str]]:
    store = Store()
    build = stored_build(run_id)
    if not (build.winner and build.branch):
        raise UsageError(f"Run {run_id} has no verified change to apply. See `nova show {run_id}`.")
    changed = Tree(Tree.open(store.blobs.get(build.snapshot.archive)).archive, build.winner.changes)
    if not build.project.folder.is_dir():
        raise UsageError(f"{build.project.folder} is gone. The change is on its branch, {build.branch}.")
    try:
        return build.project.folder, branch.apply(build.project, changed)
    except branch.Conflict as conflict:
        raise branch.Conflict(
            f"{conflict} To merge by hand, commit your work and run: git merge {build.branch}"
        ) from None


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
