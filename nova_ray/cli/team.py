"""Commands about the agents themselves."""

from typing import Annotated

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import AsJson, Budget, MaxCost, Model, clear_errors, one_line, print_json, say

DEBATERS = ["EARTH", "JUPITER", "SATURN"]
JUDGE = "MERCURY"


def agents(as_json: AsJson = False) -> None:
    """List the agents of this project, and how their attempts have fared in it."""
    with clear_errors(as_json):
        from nova_actors.journal.store import Store
        from nova_ray.agents import load_agents
        from nova_ray.cascade.lessons import learn
        from nova_ray.settings import find_project

        known, records = load_agents(), learn(Store(), find_project()).agents
    if as_json:
        print_json(
            [
                a.model_dump() | {"record": (name in records and records[name].model_dump()) or None}
                for name, a in known.items()
            ]
        )
        return
    for name, agent in known.items():
        record = f" ({records[name]})" if name in records else ""
        say(f"L{agent.level} {name:10} {', '.join(agent.capabilities):13} {one_line(agent.role, 100)}{record}")


def debate(
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    option: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="An allowed answer. Default: any.")] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=WEIGHT]", help=f"Who takes part. Default: {', '.join(DEBATERS)}.")
    ] = None,
    rule: Annotated[str | None, typer.Option("--rule", metavar="RULE", help="majority, weighted or unanimous.")] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds of critique after the first answers.")] = 2,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help=f"Breaks a deadlock. Default: {JUDGE}.")] = None,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Have agents answer a question, and argue where they disagree. Exits with 1 if they cannot settle it."""
    with clear_errors(as_json):
        from nova_actors.journal.store import new_run_id
        from nova_ray import debates, service
        from nova_ray.cli.follow import follow
        from nova_ray.settings import find_project

        named = [each.partition("=") for each in agent or DEBATERS]
        try:
            weights = {name: float(weight) for name, _, weight in named if weight}
        except ValueError:
            raise UsageError("A weight is a number, as in --agent SUN=2.") from None
        names, project = [name.upper() for name, _, _ in named], find_project()
        state = debates.Question(
            question=question.encode(errors="replace").decode(),
            project=str(project),
            agents=names,
            options=option or [],
            rule=rule or ("weighted" if weights else "majority"),
            weights=weights,
            rounds=rounds,
            judge=judge or (None if JUDGE in names else JUDGE),
        )
        state.meeting().check()
        run_id, launch = new_run_id(), service.Launch(lambda: debates.flow, state, project, lambda _: names)
        follow(
            run_id, lambda view: service.drive(run_id, launch, service.Flags(model, budget, max_cost), view), as_json
        )
