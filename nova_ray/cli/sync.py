"""Commands that keep a user's devices in step."""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nova_actors.errors import UsageError
from nova_actors.journal.home import home_folder
from nova_ray.cli.memory import InProject, Owner, Pool, report
from nova_ray.cli.output import AsJson, clear_errors
from nova_ray.plain import one_line
from nova_ray.sync import WORKFLOWS

if TYPE_CHECKING:
    from nova_ray.sync.replica import Replica
    from nova_ray.sync.status import SyncStatus

app = typer.Typer(
    help="One memory on all of your devices, with no account.", no_args_is_help=True, rich_markup_mode=None
)

LISTEN_SECONDS = 10


@contextlib.contextmanager
def opened(as_json: bool) -> Iterator["Replica"]:
    with clear_errors(as_json):
        from nova_actors.journal.store import Store
        from nova_ray.sync.replica import Replica

        Store().create()
        with Replica(home_folder()) as replica:
            yield replica


@app.command()
def invite(
    host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Where the other device reaches this one. Default: its addresses."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Get a one-time code for another device. `nova serve` or `nova studio` must be running here."""
    with opened(as_json) as replica:
        from nova_ray.serve.links import running
        from nova_ray.sync import pairing, service

        home, deadline = replica.book.home, time.monotonic() + LISTEN_SECONDS
        if not (any(running(home)) or service.is_serving(home)):
            raise UsageError("The other device needs a server to reach. Start `nova serve` here, and invite again.")
        secret = pairing.invite(replica)
        while not (service.is_serving(home) and (port := replica.book.fact("listening"))):
            if time.monotonic() > deadline:
                raise UsageError("The server has not begun to listen for devices. See what it prints.")
            time.sleep(0.05)
        code = pairing.code(replica.book.identity.id, secret, port, host or pairing.own_hosts())
        report(
            as_json, {"code": code}, f"On the other device, within {pairing.MINUTES} minutes:\n\nnova sync join {code}"
        )


@app.command()
def join(code: Annotated[str, typer.Argument(metavar="CODE")], as_json: AsJson = False) -> None:
    """Pair with the device that gave this code, and sync with it."""
    import asyncio

    with opened(as_json) as replica:
        from nova_ray.sync import pairing

        asyncio.run(pairing.join(replica, code))
    now(as_json)


@app.command()
def now(as_json: AsJson = False) -> None:
    """Sync with each device that can be reached. Exits with 1 if none is then in step."""
    import asyncio

    with opened(as_json) as replica:
        from nova_ray.sync import exchange
        from nova_ray.sync.status import status

        if not (peers := exchange.Exchange(replica).within_reach()):
            raise UsageError(
                "No device is known to call. Run `nova sync invite` on one, and `nova sync join CODE` here."
            )
        problems = asyncio.run(exchange.sync_now(replica))
        found = status(home_folder())
        lines = [
            f"{one_line(p['name'], 60)}: {problems.get(p['id'], 'synced')}" for p in found["peers"] if p["id"] in peers
        ]
        report(as_json, {**found, "problems": problems}, "\n".join(lines))
        sys.exit(problems.keys() >= set(peers))


def _peers(found: "SyncStatus") -> list[str]:
    return [
        f"{p['id'][:8]}  {one_line(p['name'], 40):24} {p['state']:9}"
        + (f"seen {time.ctime(p['seen'])}" if p["seen"] else "")
        for p in found["peers"]
    ]


@app.command("status")
def show_status(as_json: AsJson = False) -> None:
    """Show the peers, what is shared, and the logs."""
    with clear_errors(as_json):
        from nova_ray.sync.status import status

        found = status(home_folder())
    lines = [
        f"{found['device']}: {found['state']}",
        "",
        *_peers(found),
        "",
        f"Shared: {', '.join(found['shares'])}",
        "",
    ]
    lines += [
        f"{one_line(log['device'], 40):34} {log['topic']:10} {log['entries']:>9,} entries" for log in found["logs"]
    ]
    report(as_json, found, "\n".join(lines) if found["peers"] else "Off. To pair a device: nova sync invite")


@app.command()
def devices(as_json: AsJson = False) -> None:
    """List the paired devices."""
    with clear_errors(as_json):
        from nova_ray.sync.status import status

        found = status(home_folder())
    report(as_json, found["peers"], "\n".join(_peers(found)) or "None. To pair one: nova sync invite")


@app.command()
def revoke(
    device: Annotated[str, typer.Argument(metavar="DEVICE", help="Its name, or its id.")], as_json: AsJson = False
) -> None:
    """Shut a device out, here and on each other device once that has synced."""
    with opened(as_json) as replica:
        gone = replica.revoke(device)
        report(as_json, {"revoked": gone.id}, f"Revoked {one_line(gone.name, 60)}. It keeps what it has already.")


@app.command()
def share(
    project: InProject = False,
    pool: Pool = None,
    agent: Owner = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The same on each device. Default: from the folder's.")
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop syncing it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Choose a scope of memories to sync. With no option, your own pool, which is on from the start."""
    with opened(as_json) as replica:
        import re

        from nova_actors.memory.scopes import USER
        from nova_ray import memories
        from nova_ray.settings import find_project

        folder = find_project()
        scope = memories.scope_named(folder, pool=pool or ("project" if project else None), agent=agent) or USER
        usual = USER if scope == USER else re.sub(r"[^\w.-]+", "-", f"{folder.name[:30]}.{memories.label(scope)}")
        known = next((other for other, (its, _) in replica.shares.items() if its == scope), usual)
        replica.share(name := name or known, scope, not off)
        report(
            as_json,
            {"name": name, "on": not off},
            f"{name} {'no longer syncs' if off else 'syncs with each device that shares this name'}.",
        )


@app.command()
def save(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Put a YAML or JSON workflow among your saved ones, which sync. `nova run NAME` finds it from any folder."""
    with clear_errors(as_json):
        from nova_actors.journal.disk import write_whole
        from nova_ray.flowfile.loader import load_workflow
        from nova_ray.sync.workflows import NAME

        if not NAME.fullmatch(file.name):
            raise UsageError(f"{file.name} cannot be saved. Give a .yaml or .json file with a plain name.")
        load_workflow(file)
        (folder := home_folder() / WORKFLOWS).mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(folder / file.name, file.read_bytes())
        report(as_json, {"path": str(folder / file.name)}, f"Saved as {folder / file.name}")


@app.command()
def discovery(wanted: Annotated[Literal["on", "off"], typer.Argument(metavar="on|off")]) -> None:
    """Whether the server announces itself on the local network, and finds paired devices whose address has changed."""
    with opened(False) as replica, replica.book.turn():
        replica.book.keep("discovery", wanted == "on")
        replica.book.changing()
