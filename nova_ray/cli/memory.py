"""Commands about memory. Only `consolidate` starts Ray."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import EXIT_CODES, AsJson, Budget, MaxCost, Model, clear_errors, print_json, say
from nova_ray.plain import one_line

if TYPE_CHECKING:
    from nova_memory.entries import Entry
    from nova_ray.memories import Memory

app = typer.Typer(help="What you and the agents remember.", no_args_is_help=True, rich_markup_mode=None)

InProject = Annotated[bool, typer.Option("--project", help="The pool that this project's agents share.")]
Pool = Annotated[str | None, typer.Option(metavar="NAME", help="Another pool of this project, or 'user'.")]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="This agent's own memories, in this project.")]
When = Annotated[str | None, typer.Option(metavar="DATE")]
Kinds = Annotated[list[str] | None, typer.Option("--kind", help="working, episodic, semantic or procedural.")]
Code = Annotated[list[str] | None, typer.Option(metavar="PATH[::NAME]", help="A file or symbol that it is about.")]
Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...")]


@contextlib.contextmanager
def opened(
    as_json: bool, project: bool = False, pool: str | None = None, agent: str | None = None
) -> Iterator[tuple["Memory", Path]]:
    with clear_errors(as_json):
        from nova_ray import memories
        from nova_ray.settings import find_project

        folder = find_project()
        scope = memories.scope_named(folder, pool=pool or ("project" if project else None), agent=agent)
        with memories.open_store() as memory:
            yield memories.seen_from(memory, folder, scope), folder


def report(as_json: bool, document: Any, text: str) -> None:
    print_json(document) if as_json else say(text)


def print_entries(entries: "list[Entry]", as_json: bool) -> None:
    from nova_ray import memories

    if as_json:
        return print_json([memories.document(entry) for entry in entries])
    for entry in entries:
        marks = [memories.label(entry.scope), entry.rule.strength if entry.rule else entry.kind]
        marks += [name for name in ("pinned", "stale", "archived") if getattr(entry, name)]
        marks += [f"until {entry.until:%Y-%m-%d}"] if entry.until else []
        said = f"{entry.speaker}{': ' * bool(entry.speaker)}{entry.text}"
        say(f"{entry.id}  {entry.at:%Y-%m-%d}  {one_line(said, 300)}  ({', '.join(marks)})")
    return None if entries else say("Nothing found.")


@app.command()
def add(
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    kind: Annotated[str | None, typer.Option("--kind", help="episodic, semantic or procedural.")] = None,
    speaker: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    session: Annotated[str | None, typer.Option(metavar="NAME", help="The conversation that it is a turn of.")] = None,
    at: When = None,
    subject: Annotated[str | None, typer.Option(metavar="NAME", help="Who or what it is about.")] = None,
    attribute: Annotated[
        str | None, typer.Option(metavar="NAME", help="It supersedes the fact with the same subject and attribute.")
    ] = None,
    code: Code = None,
    importance: Annotated[float | None, typer.Option(help="From 0 to 1. Default: 0.5.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Never archive it.")] = False,
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Store a memory: in your own pool, which every project reads, or with --code in this project's."""
    with opened(as_json, project or bool(code and not agent), pool, agent) as (memory, folder):
        from nova_ray import memories

        about = {"subject": subject, "attribute": attribute, "code": code and memories.links(folder, code)}
        said = {"kind": kind and kind.lower(), "speaker": speaker, "session": session, "at": at}
        key = memory.add(text, importance=importance, pinned=pin, **said, **about)
        report(as_json, {"id": key, "scope": memories.label(memory.scope)}, key)


@app.command()
def recall(
    query: Annotated[str, typer.Argument(metavar="QUERY")],
    k: Annotated[int, typer.Option("-k", "--limit", metavar="N", help="How many.")] = 10,
    kind: Kinds = None,
    since: When = None,
    until: When = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="What held at that time.")] = None,
    code: Code = None,
    deep: Annotated[bool, typer.Option("--deep", help="Search the archive too.")] = False,
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Search your own pool and this project's memories, the best first."""
    with opened(as_json, project, pool, agent) as (memory, folder):
        from nova_ray import memories

        memories.check_code(memory, folder)
        options: dict[str, Any] = {"since": since, "until": until, "as_of": as_of, "deep": deep} | _kinds(kind)
        places = [memories.in_project(folder, place) for place in code or []]
        print_entries(memory.recall(query, k, code=places, **options), as_json)


@app.command("list")
def timeline(
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1_000_000, help="How many of the latest.")] = 50,
    kind: Kinds = None,
    since: When = None,
    until: When = None,
    entity: Annotated[str | None, typer.Option(metavar="NAME", help="Only those that name it.")] = None,
    code: Annotated[str | None, typer.Option(metavar="PATH[::NAME]", help="Only those about it.")] = None,
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """List memories as a timeline, with the superseded and the archived."""
    with opened(as_json, project, pool, agent) as (memory, folder):
        from nova_ray import memories

        memories.check_code(memory, folder)
        place = code and memories.in_project(folder, code)
        found = memory.timeline(since=since, until=until, entity=entity, code=place, limit=limit, **_kinds(kind))
        print_entries(found, as_json)
        if entity and not as_json and (related := memory.related(entity)):
            say(f"Named with {entity}: {', '.join(name for name, _ in related.most_common(10))}")


@app.command()
def forget(
    ids: Ids = None,
    everything: Annotated[bool, typer.Option("--all", help="All of the one scope that you name.")] = False,
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Destroy memories, what was drawn from them, and their text in the runs that recalled them."""
    with opened(as_json, project, pool, agent) as (memory, _):
        from nova_actors.history import erasure
        from nova_ray import memories

        if everything == bool(ids) or (everything and not (project or pool or agent)):
            raise UsageError("Give the ids to forget, or --all with --project, --agent NAME or --pool NAME.")
        count = memories.forget(memory, ids) if ids else memory.forget_scope()
        later = list(erasure.waiting(memory.library.folder.parent))
        note = f" The journals of {', '.join(later)} are erased as soon as those runs stop." * bool(later)
        report(as_json, {"forgotten": count, "runs_to_erase": later}, f"Forgotten: {count:,}.{note}")


@app.command()
def pin(
    key: Annotated[str, typer.Argument(metavar="ID")],
    off: Annotated[bool, typer.Option("--off", help="Let it be archived again.")] = False,
) -> None:
    """Keep a memory out of the archive."""
    with opened(False) as (memory, _):
        memory.within(entry.scope if (entry := memory.get(key)) else memory.scope).pin(key, not off)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE.jsonl")],
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Write one scope to a file. Default: your own pool."""
    with opened(as_json, project, pool, agent) as (memory, _):
        count = memory.export(file)
        report(as_json, {"exported": count}, f"Wrote {count:,} to {file}.")


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, JSON, CSV, or text with one to a line.")],
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Add a file's memories to one scope, all or none. Default: your own pool."""
    with opened(as_json, project, pool, agent) as (memory, _):
        before, count = memory.stats()["memories"], memory.import_file(file)
        new = memory.stats()["memories"] - before
        report(as_json, {"read": count, "new": new}, f"Read {count:,}, of which {new:,} were new.")


@app.command()
def stats(as_json: AsJson = False) -> None:
    """Count what your own pool and this project's scopes hold."""
    with opened(as_json) as (memory, _):
        from nova_actors.memory.store import is_downloaded
        from nova_ray import memories

        counts = {memories.label(scope.scope): scope.stats() for scope in memories.each_scope(memory)}
        lines = [
            f"{name}: " + (", ".join(f"{n:,} {what.replace('_', ' ')}" for what, n in each.items() if n) or "empty")
            for name, each in counts.items()
        ]
        lines += ["Recall goes by keywords alone until the embedder is downloaded."] * (not is_downloaded())
        report(as_json, {"scopes": counts, "embedder_downloaded": is_downloaded()}, "\n".join(lines))


@app.command()
def consolidate(
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    archive_after: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Archive an ordinary memory that has been idle this long.")
    ] = 180,
    as_json: AsJson = False,
) -> None:
    """Have a model draw facts and lessons from new turns, and archive what has long been idle."""
    with opened(as_json) as (memory, folder):
        from nova_ray import memories
        from nova_ray.cli.live import LiveView
        from nova_ray.launch import Flags
        from nova_ray.service.driver import drive

        with contextlib.redirect_stdout(sys.stderr), LiveView(False) as view:
            flags = Flags(model, budget or memories.CONSOLIDATION_TOKENS, max_cost)
            done = memories.consolidate(memory, folder, flags, functools.partial(drive, watcher=view), archive_after)
        text = "Read {read:,} turns and learned {learned:,} things. Archived {archived:,}.".format(**done)
        text += f" Tokens: {sum(done['tokens'].values()):,}."
        text += f" The model gave no usable answer for {done['skipped']:,} turns." * bool(done["skipped"])
        text += f" {done['waiting']:,} turns are left: run this again, or raise --budget." * bool(done["waiting"])
        report(as_json, done, text)
    sys.exit(EXIT_CODES.get(done["status"], 1))


def _kinds(kinds: list[str] | None) -> dict[str, Any]:
    return {"kinds": [kind.lower() for kind in kinds]} if kinds else {}
