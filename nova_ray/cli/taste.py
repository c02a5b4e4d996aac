"""Commands about the Taste Vault: the user's preferences and rules."""

from typing import Annotated, Literal

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.memory import forget, opened, report
from nova_ray.cli.output import AsJson
from nova_ray.plain import one_line

app = typer.Typer(help="Your preferences and rules for the agents.", no_args_is_help=True, rich_markup_mode=None)


def _command(strength: str, summary: str) -> None:
    @app.command(strength, help=summary)
    def add(
        text: Annotated[str, typer.Argument(metavar="TEXT")],
        pattern: Annotated[str, typer.Option(metavar="REGEX", help="Checks the rule without a model.")] = "",
        files: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only in these files.")] = None,
        agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only for these agents.")] = None,
        everywhere: Annotated[bool, typer.Option("--everywhere", help="In every project, not just this one.")] = False,
        as_json: AsJson = False,
    ) -> None:
        with opened(as_json, project=not everywhere) as (memory, folder):
            from nova_ray.memories import add_rule

            rule = {"strength": strength, "pattern": pattern, "files": files or [], "agents": agent or []}
            key = add_rule(memory, folder, text, rule)
            report(as_json, {"id": key}, key)


_command("prefer", "Tell the agents what you like.")
_command("require", "No change ships without this.")
_command("forbid", "No change ships with this.")


@app.command("list")
def rules(as_json: AsJson = False) -> None:
    """List what applies in this project, stated or learned."""
    with opened(as_json) as (memory, _):
        from nova_ray import memories

        lines = []
        for entry in (found := memory.rules()):
            rule = entry.rule
            assert rule
            marks = ["everywhere" * (entry.scope == memory.scope), "learned" * rule.learned, *rule.agents, *rule.files]
            scope = ", ".join(filter(None, [*marks, rule.pattern and f"/{rule.pattern}/"]))
            lines.append(f"{entry.id}  {rule.strength:7}  {one_line(entry.text, 300)}" + f"  ({scope})" * bool(scope))
        report(as_json, [memories.document(entry) for entry in found], "\n".join(lines) or "No rules yet.")


@app.command()
def edit(
    key: Annotated[str, typer.Argument(metavar="ID")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]")] = None,
    strength: Annotated[Literal["prefer", "require", "forbid"] | None, typer.Option()] = None,
    pattern: Annotated[str | None, typer.Option(metavar="REGEX")] = None,
    files: Annotated[list[str] | None, typer.Option(metavar="GLOB")] = None,
    as_json: AsJson = False,
) -> None:
    """Change some parts of a rule."""
    with opened(as_json) as (memory, _):
        from nova_memory.entries import checked

        if not ((entry := memory.get(key)) and entry.rule):
            raise UsageError(f"There is no rule {key!r}. See `nova taste list`.")
        given = {"strength": strength, "pattern": pattern, "files": files}
        rule = entry.rule.model_dump() | {name: value for name, value in given.items() if value is not None}
        memory.within(entry.scope).replace(checked(entry.model_dump() | {"text": text or entry.text, "rule": rule}))
        report(as_json, {"id": key}, key)


@app.command()
def remove(ids: Annotated[list[str], typer.Argument(metavar="ID...")], as_json: AsJson = False) -> None:
    """Forget rules."""
    forget(ids, as_json=as_json)
