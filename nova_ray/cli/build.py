"""Commands that start, continue and apply builds."""

import dataclasses
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from nova_actors.errors import NovaError, UsageError
from nova_ray.cli.output import EXIT_CODES, AsJson, RunName, clear_errors, exit_code_of, print_json, say

if TYPE_CHECKING:
    from nova_ray.service import Watcher

Model = Annotated[str | None, typer.Option(metavar="SPEC", help="local, local:PATH.gguf or openai:NAME.")]
Budget = Annotated[int | None, typer.Option(metavar="TOKENS", min=1, help="The most that the whole run may spend.")]

SMALL_MODEL = "The embedded model needs no account, but suits small jobs only. For real work, see --model."


def build(
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What should change.")],
    repo: Annotated[Path | None, typer.Option(metavar="DIR", help="The repository. Default: this one.")] = None,
    test: Annotated[str | None, typer.Option(metavar="CMD", help="The test command. Default: found.")] = None,
    model: Model = None,
    attempts: Annotated[int | None, typer.Option(metavar="N", help="How many attempts. Default: 4.")] = None,
    budget: Budget = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Fix only the failing tests with this in their name."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="The limit for one test run.")] = None,
    no_plan: Annotated[bool, typer.Option("--no-plan", help="One task, one swarm, as every build is today.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a repository's failing tests pass, on a new branch."""
    with clear_errors(as_json):
        from nova_ray import service
        from nova_ray.build.git import Project
        from nova_ray.settings import load_settings

        project = Project.find(repo)
        flags = {"test": test, "model": model, "attempts": attempts, "budget": budget, "timeout": timeout}
        settings = load_settings(project.folder, **flags)
        planned = service.plan_build(request, project, settings, target or [])
        may_ask = sys.stdin.isatty() and sys.stderr.isatty() and not (yes or as_json)
        spec = settings.model or (_ask_for_model() if may_ask else "local")
        if spec == "local":
            say(SMALL_MODEL, err=True)
        run_id = service.new_run_id()
        _follow(run_id, lambda view: service.run_build(run_id, planned, spec, settings.budget, view), as_json)


def demo(model: Model = None, as_json: AsJson = False) -> None:
    """Run a build on a small example, with the embedded model and no account."""
    with clear_errors(as_json):
        from nova_ray.demo import REQUEST, create_project

        folder = create_project().folder
    build(REQUEST, folder, "pytest", model or "local", attempts=8, yes=True, as_json=as_json)


def resume(run: RunName, budget: Budget = None, model: Model = None, as_json: AsJson = False) -> None:
    """Continue a run that stopped. No finished model call is made again."""
    with clear_errors(as_json):
        from nova_actors.journal.store import Store
        from nova_ray import service

        run_id = Store().find(run)
        _follow(run_id, lambda view: service.resume(run_id, budget, model, view), as_json)


def apply(run: RunName, as_json: AsJson = False) -> None:
    """Merge a verified change into your working files. A conflict changes nothing."""
    with clear_errors(as_json):
        from nova_actors.journal.store import Store
        from nova_ray import service

        run_id = Store().find(run)
        folder, written = service.apply(run_id)
        if as_json:
            print_json({"run_id": run_id, "repository": str(folder), "changed": written})
        else:
            say(f"Changed {', '.join(written)} in {folder}. Nothing is committed." if written else "Already applied.")


def doctor(as_json: AsJson = False) -> None:
    """Check that git, the model, the sandbox and Ray work here."""
    from nova_ray.doctor import run_checks

    checks = []
    for check in run_checks():
        checks.append(check)
        if not as_json:
            say(
                f"{'ok' if check.ok else 'FAIL':4}  {check.name:8} {check.detail}",
                None if check.ok else "red",
            )
    if as_json:
        print_json([dataclasses.asdict(check) for check in checks])
    sys.exit(0 if all(check.ok for check in checks) else 2)


def _follow(run_id: str, drive: "Callable[[Watcher], None]", as_json: bool) -> NoReturn:
    from nova_actors.journal.store import Store
    from nova_ray.build.report import report
    from nova_ray.cli.live import LiveView
    from nova_ray.cli.summary import print_report

    store = Store()
    records_before = store.load(run_id).count
    error: BaseException | None = None
    try:
        with LiveView() as view:
            drive(view)
    except (NovaError, KeyboardInterrupt) as caught:
        if store.load(run_id).count == records_before:
            raise
        error = caught
    document = report(run_id, store.inspect(run_id))
    if document["status"] == "out_of_budget" and not document["model_calls"]:
        error = UsageError(f"The budget is too small for one call. {document['reason']} Raise --budget.")
    if isinstance(error, UsageError):
        say(f"nova: {error}", "red", err=True)
    if as_json:
        print_json(document)
    elif not isinstance(error, UsageError):
        print_report(document)
    sys.exit(exit_code_of(error) if error else EXIT_CODES.get(document["status"], 1))


def _ask_for_model() -> str:
    from nova_actors.models.local.weights import EMBEDDED
    from nova_actors.models.spec import ModelSpec
    from nova_ray.settings import remember_model, user_file

    download = "already downloaded" if EMBEDDED.path.exists() else f"a {EMBEDDED.gigabytes} GB download"
    say("Which model should nova use?", err=True)
    say(f"  local            {EMBEDDED.name}: no account, {download}, small jobs only", err=True)
    say("  openai:NAME      OpenAI, or the compatible server at OPENAI_BASE_URL", err=True)
    say("  local:PATH.gguf  a model file of your own", err=True)
    spec = ModelSpec.parse(typer.prompt("Model", default="local", err=True))
    if spec.provider != "local":
        spec.prepare(os.environ)
    remember_model(str(spec))
    say(f"Saved in {user_file()}.", err=True)
    return str(spec)
