"""`nova exec`: one file in a sandbox."""

import dataclasses
import importlib.util
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import AsJson, Tier, clear_errors, print_json, say
from nova_ray.plain import plain

INTERPRETERS = {".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}
COMMON_JS = re.compile(r"\brequire\(|\bmodule\.exports\b")
MAX_BYTES = 64 * 1024**2


def execute(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Python, JavaScript, a shell script or a program.")],
    tier: Tier = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS")] = 60,
    network: Annotated[bool, typer.Option("--network", help="Needs a grant in your own policy.")] = False,
    vm: Annotated[
        Path | None, typer.Option("--vm", metavar="HAC.TOML", help="Run in the VM that it describes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a file in a sandbox. Exits with 1 if the program fails or meets a limit."""
    with clear_errors(as_json):
        from nova_ray.settings import find_project, load_settings
        from nova_sandbox.jobs import SandboxError
        from nova_sandbox.sandbox import RunOptions, Sandbox

        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise UsageError(f"{file} is not a file of up to 64 MiB.")
        project, suffix = find_project(file.parent), file.suffix.lower()
        options = RunOptions(timeout=timeout, network=network)
        try:
            tier = load_settings(project, tier=tier or ("vm" if vm else None)).tier
            with Sandbox(tier, project=project, vm=vm and vm.absolute()) as sandbox:
                if suffix == ".py":
                    done = sandbox.run_python(importlib.util.decode_source(file.read_bytes()), **options)
                elif suffix in (".js", ".mjs") and not COMMON_JS.search(source := file.read_text("utf-8-sig")):
                    done = sandbox.run_javascript(source, **options)
                else:
                    options["files"] = {file.name: file.read_bytes()}
                    done = sandbox.run_command([*filter(None, [INTERPRETERS.get(suffix)]), f"./{file.name}"], **options)
        except (SandboxError, SyntaxError, UnicodeError) as error:
            raise UsageError(
                str(error) if isinstance(error, SandboxError) else f"Cannot read {file}: {error}."
            ) from None
    if as_json:
        print_json(dataclasses.asdict(done) | {"timed_out": done.timed_out, "files": list(done.files)})
    else:
        for stream, text in ((sys.stdout, done.stdout), (sys.stderr, done.stderr)):
            stream.write(plain(text) if stream.isatty() else text)
        if done.limit:
            say(
                f"\nnova: stopped at the {done.limit} limit, after {done.seconds:.1f} s in the {done.tier} tier.",
                "red",
                err=True,
            )
    sys.exit(1 if done.exit_code else 0)
