"""Commands that start, continue and apply builds."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from nova_ray.cli.output import AsJson, Budget, MaxCost, Model, RunName, Tier, clear_errors, print_json, say

Yes = Annotated[bool, typer.Option("--yes", help="Approve the plan and the change.")]
SMALL_MODEL = "The embedded model needs no account, but suits small jobs only. For real work, see --model."


def build(
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What should change.")],
    repo: Annotated[Path | None, typer.Option(metavar="DIR", help="The repository. Default: this one.")] = None,
    test: Annotated[str | None, typer.Option(metavar="CMD", help="The test command. Default: found.")] = None,
    setup: Annotated[
        str | None, typer.Option(metavar="CMD", help="Builds the tests' environment, in a sandbox with the network.")
    ] = None,
    model: Model = None,
    attempts: Annotated[
        int | None, typer.Option(metavar="N", help="Attempts for each task. Default: as needed.")
    ] = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Fix only the failing tests with this in their name."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="The limit for one test run.")] = None,
    tier: Tier = None,
    evidence: Annotated[
        str | None, typer.Option(metavar="KIND", help="fixed_tests, new_tests or no_regressions. Default: by the plan.")
    ] = None,
    hooks: Annotated[str | None, typer.Option(metavar="FILE", help="Python functions to call at each phase.")] = None,
    no_plan: Annotated[
        bool, typer.Option("--no-plan", help="One task, one swarm: no planning, review or gates.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Plan, write and verify a change to a repository, on a new branch."""
    with clear_errors(as_json):
        from nova_actors.journal.store import new_run_id
        from nova_ray.build.git import Project
        from nova_ray.cascade import service
        from nova_ray.cli.follow import follow
        from nova_ray.service import Flags, drive
        from nova_ray.settings import load_settings

        project = Project.find(repo)
        flags = {"test": test, "model": model, "attempts": attempts, "budget": budget, "timeout": timeout, "tier": tier}
        flags |= {"setup": setup, "hooks": hooks}
        settings = load_settings(project.folder, **flags)
        planned = service.new_build(
            request, project, settings, flags, only=target or [], planned=not no_plan, yes=yes, evidence=evidence
        )
        may_ask = sys.stdin.isatty() and sys.stderr.isatty() and not (yes or as_json)
        if may_ask and not settings.model and settings.default_model == "local":
            settings.model = _ask_for_model()
        if settings.default_model == "local":
            say(SMALL_MODEL, err=True)
        run_id, launch = new_run_id(), service.launch_of(planned)
        follow(run_id, lambda view: drive(run_id, launch, Flags(model, budget, max_cost), view), as_json)


def revise(
    run: RunName,
    feedback: Annotated[str, typer.Argument(metavar="FEEDBACK", help="What should be different.")],
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Continue from a build's result, in a new run and on a new branch."""
    with clear_errors(as_json):
        from nova_actors.journal.store import Store, new_run_id
        from nova_ray.cascade import service
        from nova_ray.cli.follow import follow
        from nova_ray.service import Flags, drive

        earlier = Store().find(run)
        run_id, launch = new_run_id(), service.launch_of(service.revision(earlier, feedback, yes=yes))
        settings = Store().load(earlier).settings
        flags = Flags(model or (settings["model"] if settings["pinned"] else None), budget, max_cost)
        follow(run_id, lambda view: drive(run_id, launch, flags, view), as_json)


def demo(model: Model = None, as_json: AsJson = False) -> None:
    """Run a build on a small example, with the embedded model and no account."""
    with clear_errors(as_json):
        from nova_ray.demo import REQUEST, create_project

        folder = create_project().folder
    build(REQUEST, folder, "pytest", model=model or "local", yes=True, as_json=as_json)


def apply(run: RunName, as_json: AsJson = False) -> None:
    """Merge a verified change into your working files. A conflict changes nothing."""
    with clear_errors(as_json):
        from nova_actors.journal.store import Store
        from nova_ray.cascade import service

        run_id = Store().find(run)
        folder, written = service.apply(run_id)
        if as_json:
            print_json({"run_id": run_id, "repository": str(folder), "changed": written})
        else:
            say(f"Changed {', '.join(written)} in {folder}. Nothing is committed." if written else "Already applied.")


def _ask_for_model() -> str:
    from nova_actors.models.local.weights import EMBEDDED
    from nova_actors.models.spec import ModelSpec
    from nova_ray.settings import remember_model, user_file

    download = "already downloaded" if EMBEDDED.path.exists() else f"a {EMBEDDED.gigabytes} GB download"
    say("Which model should nova use?", err=True)
    say(f"  local            {EMBEDDED.name}: no account, {download}, small jobs only", err=True)
    say("  ollama:NAME      a model in Ollama", err=True)
    say("  openai:NAME      OpenAI, or the compatible server at OPENAI_BASE_URL", err=True)
    say("  anthropic:NAME   Anthropic", err=True)
    say("  local:PATH.gguf  a model file of your own", err=True)
    spec = ModelSpec.parse(typer.prompt("Model", default="local", err=True))
    if str(spec) != "local":
        spec.prepare(os.environ)
    remember_model(str(spec))
    say(f"Saved in {user_file()}.", err=True)
    return str(spec)
