"""What the commands print, and the exit code that goes with it."""

import contextlib
import json
import signal
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from nova_actors.errors import NovaError, RunPaused, UsageError
from nova_memory.errors import MemoryStoreError
from nova_ray.plain import plain

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, the start of one, or 'last'.")]
Model = Annotated[str | None, typer.Option(metavar="SPEC", help="local, ollama:NAME, openai:NAME or anthropic:NAME.")]
Budget = Annotated[int | None, typer.Option(metavar="TOKENS", min=1, help="The most that the whole run may spend.")]
Tier = Annotated[str | None, typer.Option("--tier", metavar="TIER", help="auto, wasi, process, gvisor or vm.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="The same, in US dollars.")]
Address = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Join this Ray cluster, from one of its nodes.")]

BAD_INPUT = (UsageError, MemoryStoreError, OSError)
EXIT_CODES = {
    "verified": 0,
    "done": 0,
    "passed": 0,
    "paused": 3,
    "halted": 3,
    "waiting": 3,
    "out_of_budget": 3,
    "interrupted": 130,
}


def say(text: object = "", color: str | None = None, *, err: bool = False) -> None:
    typer.secho(plain(text), fg=color, err=err)


def pretty(value: Any, most: int = 60) -> str:
    """JSON for people, cut where it would scroll away. `--json` gives all of it."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    shown = [line if len(line) <= 2000 else f"{line[:2000]}..." for line in lines[:most]]
    return "\n".join(shown + [f"... and {len(lines) - most:,} more lines; see --json"] * (len(lines) > most))


def stop_on_signals() -> None:
    """SIGTERM acts as Ctrl-C does, and a second of either cannot cut the cleaning up short."""

    def stop(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def exit_code_of(error: BaseException) -> int:
    if isinstance(error, RunPaused):
        return EXIT_CODES[error.status]
    return 130 if isinstance(error, KeyboardInterrupt) else 2 if isinstance(error, BAD_INPUT) else 1


@contextlib.contextmanager
def clear_errors(as_json: bool) -> Iterator[None]:
    """Turn a foreseen error into one message and an exit code."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (NovaError, KeyboardInterrupt, *BAD_INPUT) as error:
        message = str(error) or "Interrupted."
        say(f"nova: {message}", "red", err=True)
        if as_json:
            print_json({"status": "failed", "reason": message, "run_id": None, "evidence": None, "branch": None})
        sys.exit(exit_code_of(error))
