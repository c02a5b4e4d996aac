"""Commands that start, continue and apply builds."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli import submitted
from nova_ray.cli.output import (
    Address,
    AsJson,
    Budget,
    MaxCost,
    Model,
    RunName,
    Tier,
    clear_errors,
    has_terminal,
    print_json,
    say,
)
from nova_ray.cli.start import start

Yes = Annotated[bool, typer.Option("--yes", help="Approve the plan and the change.")]
Repo = Annotated[Path | None, typer.Option(metavar="DIR", help="The repository. Default: this one.")]
Test = Annotated[str | None, typer.Option(metavar="CMD", help="The test command. Default: found.")]
Setup = Annotated[
    str | None, typer.Option(metavar="CMD", help="Builds the tests' environment, in a sandbox with the network.")
]
Attempts = Annotated[int | None, typer.Option(metavar="N", help="Attempts for each task. Default: as needed.")]
Target = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="Fix only the failing tests with this in their name.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="The limit for one test run.")]
Evidence = Annotated[
    str | None, typer.Option(metavar="KIND", help="fixed_tests, new_tests or no_regressions. Default: by the plan.")
]
NoPlan = Annotated[bool, typer.Option("--no-plan", help="One task, one swarm: no planning, review or gates.")]
PASSED_ON = (
    "request",
    "test",
    "setup",
    "model",
    "attempts",
    "budget",
    "max_cost",
    "timeout",
    "tier",
    "evidence",
    "yes",
)


def build_order(given: dict[str, Any]) -> dict[str, Any]:
    """From the arguments of a command that has the options above."""
    from nova_ray.build.git import Project

    order = {"kind": "build", "project": str(Project.find(given["repo"]).folder), "plan": not given["no_plan"]}
    return order | {name: given[name] for name in PASSED_ON} | {"target": given["target"] or []}


def build(
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What should change.")],
    repo: Repo = None,
    test: Test = None,
    setup: Setup = None,
    model: Model = None,
    attempts: Attempts = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    target: Target = None,
    timeout: Timeout = None,
    tier: Tier = None,
    evidence: Evidence = None,
    hooks: Annotated[str | None, typer.Option(metavar="FILE", help="Python functions to call at each phase.")] = None,
    no_plan: NoPlan = False,
    yes: Yes = False,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Plan, write and verify a change to a repository, on a new branch."""
    with clear_errors(as_json):
        order = build_order(locals())
        if has_terminal() and not (yes or as_json or model):
            _ask_for_model(Path(order["project"]))
        start(order, as_json, hooks=hooks, address=address)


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
        if submitted.find(run):
            raise UsageError(f"Run {run} was on a cluster. Apply it, and submit what should differ as a new request.")
        spending = {"model": model, "budget": budget, "max_cost": max_cost}
        start({"kind": "revision", "run": run, "feedback": feedback, "yes": yes} | spending, as_json)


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

        run_id = (elsewhere := submitted.find(run)) or Store().find(run)
        folder, written = (submitted.apply if elsewhere else service.apply)(run_id)
        if as_json:
            print_json({"run_id": run_id, "repository": str(folder), "changed": written})
        else:
            say(f"Changed {', '.join(written)} in {folder}. Nothing is committed." if written else "Already applied.")


def _ask_for_model(project: Path) -> None:
    """Once, if no setting names one."""
    from nova_actors.models.local.weights import EMBEDDED
    from nova_actors.models.spec import ModelSpec
    from nova_ray.settings import load_settings, remember_model, user_file

    if (settings := load_settings(project)).model or settings.default_model != "local":
        return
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
