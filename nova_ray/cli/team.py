"""Commands about the agents themselves."""

from typing import Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import Address, AsJson, Budget, MaxCost, Model, clear_errors, print_json, say
from nova_ray.cli.start import start
from nova_ray.plain import one_line


def agents(as_json: AsJson = False) -> None:
    """List the agents of this project, and how their attempts have fared in it."""
    with clear_errors(as_json):
        from nova_ray.cascade.lessons import Record, roll
        from nova_ray.settings import find_project

        found = roll(find_project())
    if as_json:
        print_json(found)
        return
    for agent in found:
        role = one_line(agent["role"], 100) + (f" ({Record(**agent['record'])})" if agent["record"] else "")
        say(f"L{agent['level']} {agent['name']:10} {', '.join(agent['capabilities']):13} {role}")


def debate(
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    option: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="An allowed answer. Default: any.")] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=WEIGHT]", help="Who takes part. Default: EARTH, JUPITER, SATURN.")
    ] = None,
    rule: Annotated[str | None, typer.Option("--rule", metavar="RULE", help="majority, weighted or unanimous.")] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds of critique after the first answers.")] = 2,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="Breaks a deadlock. Default: MERCURY.")] = None,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Have agents answer a question, and argue where they disagree. Exits with 1 if they cannot settle it."""
    with clear_errors(as_json):
        from nova_ray.settings import find_project

        named = [each.partition("=") for each in agent or []]
        try:
            weights = {name: float(weight) for name, _, weight in named if weight}
        except ValueError:
            raise UsageError("A weight is a number, as in --agent SUN=2.") from None
        order: dict[str, Any] = {
            "kind": "debate",
            "project": str(find_project()),
            "question": question,
            "options": option or [],
        }
        order |= {"weights": weights, "rule": rule, "rounds": rounds, "judge": judge}
        order |= {"agents": [name for name, _, _ in named]} if named else {}
        start(order | {"model": model, "budget": budget, "max_cost": max_cost}, as_json, address=address)
