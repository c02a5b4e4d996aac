"""`nova design`."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import Address, AsJson, Budget, MaxCost, Model, clear_errors, has_terminal, print_json
from nova_ray.cli.start import start


def design(
    words: Annotated[list[str], typer.Argument(metavar="PROMPT | check [DIR]")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new or empty folder.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Take the best-scoring layouts without asking.")] = False,
    install: Annotated[bool, typer.Option(help="Fetch the app's packages with npm, build it and check it.")] = True,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Design an app from one sentence, or check a designed app in a browser."""
    with clear_errors(as_json):
        if words[0] == "check" and len(words) <= 2 and not out:
            return _check(Path(*words[1:]).expanduser().absolute(), as_json)
        if not out:
            raise UsageError("Say where the app goes, with --out DIR.")
        from nova_ray.settings import find_project

        order = {"kind": "design", "project": str(find_project()), "request": " ".join(words)}
        given: dict[str, Any] = {"out": os.path.abspath(out.expanduser()), "yes": yes, "install": install}
        try:
            start(order | given | {"model": model, "budget": budget, "max_cost": max_cost}, as_json, address=address)
        except SystemExit as ending:
            if not ending.code and has_terminal() and not as_json and (out / "dist").is_dir():
                with contextlib.suppress(KeyboardInterrupt):
                    subprocess.run(["npm", "run", "--silent", "dev", "--", "--open"], cwd=out)
            raise


def _check(app: Path, as_json: bool) -> None:
    from nova_ray.cli.summary import print_findings
    from nova_ray.design.delivery import build_and_check

    findings = build_and_check(app).model_dump()
    print_json(findings) if as_json else print_findings(findings)
    sys.exit(bool(findings["problems"]))
