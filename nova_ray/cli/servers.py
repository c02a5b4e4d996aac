"""Commands that serve other programs, and the one that follows a run."""

import contextlib
import datetime
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nova_actors.errors import NovaError, RunPaused, UsageError
from nova_memory.errors import MemoryStoreError
from nova_ray.cli import submitted
from nova_ray.cli.output import Address, AsJson, RunName, clear_errors, say, stop_on_signals

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime
    from nova_ray.cli.live import LiveView
    from nova_ray.report import Report
    from nova_ray.serve.links import Sign
    from nova_ray.service.hub import Hub

PORT = 8420
Folders = Annotated[
    list[Path] | None, typer.Option("--folder", metavar="DIR", help="Where it may work. Default: this project.")
]


def serve(
    port: Annotated[int, typer.Option(min=1, max=65_535)] = PORT,
    host: Annotated[str, typer.Option(help="Any but loopback needs --cert and --key.")] = "127.0.0.1",
    folders: Folders = None,
    cert: Annotated[Path | None, typer.Option(metavar="PEM", help="For TLS.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="PEM")] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that a proxy calls it by.")
    ] = None,
    consolidate: Annotated[
        int, typer.Option(metavar="TOKENS", min=0, help="Spend up to this each day on each folder's new memories.")
    ] = 0,
    nightly: Annotated[list[Path] | None, typer.Option(metavar="SUITE", help="Run this eval each day.")] = None,
    tune: Annotated[list[Path] | None, typer.Option(metavar="SUITE", help="Tune this one's prompt each day.")] = None,
    at: Annotated[
        datetime.datetime, typer.Option(formats=["%H:%M"], metavar="HH:MM", help="When, in local time.")
    ] = "02:00",  # type: ignore[assignment]
    address: Address = None,
) -> None:
    """Serve REST, a live stream, OpenAI's chat protocol, MCP and A2A."""

    def ready(sign: "Sign") -> None:
        from nova_actors.journal.home import home_folder

        say(f"Serving {', '.join(sign.folders)} at {sign.url}")
        say("The token is NOVA_TOKEN." if os.environ.get("NOVA_TOKEN") else f"The token is in {home_folder()}/token")

    def daily(runtime: "Runtime") -> None:
        from nova_ray import memories
        from nova_ray.launch import Flags, Launch

        def drive(run_id: str, launch: Launch) -> None:
            with contextlib.suppress(RunPaused):
                launch.start(runtime, run_id).result()

        for words in [[path] for path in nightly or []] + [["tune", path] for path in tune or []]:
            # As a command, since a suite can import the user's Python.
            done = subprocess.run(
                [sys.executable, "-P", "-m", "nova_ray", "eval", *words, "--json"], capture_output=True
            )
            found = json.loads(done.stdout or '{"status": "failed", "run_id": null, "reason": "Its process died."}')
            news = "It has a proposal." if found.get("proposal") else found["reason"]
            say(f"{words[-1]}: run {found['run_id']} {found['status']}. {news}")
        for folder in _places(folders) if consolidate else ():
            try:
                with memories.open_store() as memory:
                    memories.consolidate(memories.seen_from(memory, folder), folder, Flags(budget=consolidate), drive)
            except (NovaError, MemoryStoreError) as error:
                say(f"The memories of {folder} were not consolidated: {error}", err=True)

    with clear_errors(False):
        from nova_ray.evals.suite import read_suite

        for suite in (*(nightly or ()), *(tune or ())):
            read_suite(suite)
        tls = {"certificate": cert and cert.absolute(), "key": key and key.absolute()}
        _serve(_places(folders), port, address, ready, daily, at.time(), host=host, hosts=allow_host or [], **tls)


def studio(
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help=f"Default: {PORT}, or any that is free.")] = None,
    folders: Folders = None,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Whether to start your browser.")] = True,
    address: Address = None,
) -> None:
    """Open the studio: watch, scrub, fork and draw workflows in your browser."""

    def ready(sign: "Sign") -> None:
        say(f"Open the studio: {sign.link()}")
        say("The link works once. Run `nova studio` again for another.")
        if browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=[sign.link()], daemon=sign.pid == os.getpid()).start()

    with clear_errors(False):
        import threading
        import webbrowser

        from nova_actors.journal.home import home_folder
        from nova_ray.bundle import BUNDLE, NOT_BUNDLED
        from nova_ray.serve import deployment, links

        if not (BUNDLE / "index.html").exists():
            raise UsageError(NOT_BUNDLED)
        places = _places(folders)
        for sign in links.running(home_folder()):
            if sign.folders[: len(places)] == [*map(str, places)] and (not port or sign.url.endswith(f":{port}")):
                return ready(sign)
        _serve(places, port or deployment.free_port(PORT), address, ready, lambda _: None, datetime.time())


def _serve(
    places: list[Path],
    port: int,
    address: str | None,
    ready: "Callable[[Sign], None]",
    daily: "Callable[[Runtime], None]",
    at: datetime.time,
    **listening: Any,
) -> None:
    from nova_ray.serve import deployment
    from nova_ray.settings import load_settings

    stop_on_signals()
    site = deployment.Site(places, port, load_settings(places[0], address=address).address, **listening)
    with contextlib.suppress(KeyboardInterrupt):
        deployment.run(site, ready, daily, at)


def mcp(folders: Folders = None) -> None:
    """Be an MCP server on standard input and output."""
    with _hub("mcp", _places(folders)) as hub:
        from nova_ray.serve.mcp import server

        server(hub).run()


def acp() -> None:
    """Be an editor's agent, by the Agent Client Protocol."""
    import asyncio

    with _hub("acp", []) as hub:
        from nova_ray.serve.acp import serve

        asyncio.run(serve(hub))


def _places(folders: list[Path] | None) -> list[Path]:
    from nova_ray.settings import find_project

    return [folder.expanduser().resolve() for folder in folders or [find_project()]]


@contextlib.contextmanager
def _hub(name: str, folders: list[Path]) -> Iterator["Hub"]:
    """Ray starts with the first run, so that the client is answered at once."""
    with clear_errors(False):
        from nova_actors.journal.store import Store
        from nova_ray.library import connect
        from nova_ray.service.hub import Hub
        from nova_ray.service.view import View

        stop_on_signals()
        view = View(Store(), folders)
        with contextlib.closing(Hub(view, lambda: connect(project=view.folders[0], echo=False), name)) as hub:
            yield hub


def watch(
    run: RunName,
    server: Annotated[str | None, typer.Option(metavar="URL", help="A `nova serve`. Its token is NOVA_TOKEN.")] = None,
    as_json: AsJson = False,
) -> None:
    """Follow a run until it stops, wherever it runs. Leaving does not stop it."""
    import asyncio

    with clear_errors(as_json):
        from nova_ray.cli.follow import conclude, viewing

        if not server and (run_id := submitted.find(run)):
            from nova_ray.service.submission import Submission

            submitted.attend(Submission.load(run_id), as_json)
        with viewing(as_json) as view:
            document = asyncio.run(_from_server(server.rstrip("/"), run, view) if server else _from_store(run, view))
        conclude(document, None, as_json)


async def _from_store(run: str, view: "LiveView") -> "Report":
    from nova_actors.journal.store import Store
    from nova_ray.service import feed

    async for document in feed.reports(store := Store(), store.find(run)):
        view.update(document)
    return document


async def _from_server(url: str, run_id: str, view: "LiveView") -> "Report":
    """The stream says when to ask for the report, which needs the server's store."""
    import asyncio
    from urllib.parse import quote, urlsplit

    import aiohttp

    from nova_actors.journal.home import home_folder
    from nova_ray.serve.guard import LOOPBACK

    async def get(path: str = "") -> aiohttp.ClientResponse:
        response = await session.get(f"{url}/api/runs/{quote(run_id, safe='')}{path}", allow_redirects=False)
        if response.status != 200:
            raise UsageError(json.loads(await response.read())["error"]["message"])
        return response

    try:
        own = home_folder() / "token"
        token = os.environ.get("NOVA_TOKEN") or (
            own.read_text() if urlsplit(url).hostname in LOOPBACK and own.exists() else ""
        )
        patient = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token.strip()}"}, timeout=patient
        ) as session:
            async for _ in (await get("/events")).content.iter_any():
                view.update(await (await get()).json())
                await asyncio.sleep(0.1)
            document: Report = await (await get()).json()
            return document
    except (aiohttp.ClientError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"Cannot follow the run at {url}: {error}. Give the address that `nova serve` prints."
        ) from None
