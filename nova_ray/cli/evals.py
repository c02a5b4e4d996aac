"""`nova eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import Address, AsJson, Budget, MaxCost, Model, clear_errors, print_json, say
from nova_ray.cli.start import start


def evaluate(
    words: Annotated[list[str], typer.Argument(metavar="SUITE | tune SUITE | add SUITE RUN")],
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=100, help="Tries of each case. Default: the suite's.")
    ] = None,
    save_baseline: Annotated[bool, typer.Option("--save-baseline", help="Hold later runs to these scores.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown report.")] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="PROMPT", help="For tune. Default: the model writes some.")
    ] = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Names the run. The same id resumes it.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Score a suite and hold it to its gates; look for a better prompt; or add a run to a suite as a golden case."""

    def write_files(document: dict[str, Any]) -> None:
        from nova_ray.evals import reports
        from nova_ray.grading import verdict

        if "cases" in document:
            if junit:
                junit.write_bytes(reports.junit(document))
            if markdown:
                markdown.write_text(reports.markdown(document), "utf-8")
            if save_baseline:
                verdict.save_baseline(suite, document)

    with clear_errors(as_json):
        from nova_ray.settings import find_project

        if (len(words), words[0] if len(words) > 1 else "") not in ((1, ""), (2, "tune"), (3, "add")):
            raise UsageError("Give a suite, or `tune SUITE`, or `add SUITE RUN`.")
        suite = Path(words[len(words) > 1]).expanduser().absolute()
        if len(words) == 3:
            from nova_actors.journal.store import Store
            from nova_ray.evals.service import add_golden

            case = add_golden(suite, Store().find(words[2]))
            return (
                print_json(case) if as_json else say(f"Added the case {case['id']} to the golden set of {suite.name}.")
            )
        if lacking := [path.parent for path in (junit, markdown) if path and not path.parent.is_dir()]:
            raise UsageError(f"There is no folder {lacking[0]} to write a report in.")
        order: dict[str, Any] = {
            "kind": "eval",
            "project": str(find_project(suite.parent)),
            "file": str(suite),
            "repeats": repeats,
        }
        order |= {
            "variants": (variant or []) if len(words) == 2 else None,
            "model": model,
            "budget": budget,
            "max_cost": max_cost,
        }
        start(order, as_json, run_id, write_files, address=address)
