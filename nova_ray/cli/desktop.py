"""The command that shows the studio in a native window."""

from pathlib import Path
from typing import Annotated

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import clear_errors, say


def desktop(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: this project, or else the last that was open.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help="Default: 8420, or else a free one.")] = None,
    install_entry: Annotated[
        bool, typer.Option("--install-entry", help="Add it to the Linux applications menu, and exit.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Install nova-ray again from where it came from, and exit.")
    ] = False,
) -> None:
    """Show the studio in a native window, with a tray icon and notifications."""
    with clear_errors(False):
        from nova_actors.journal.store import Store
        from nova_ray.desktop import entry, origin, recent, system

        if (update or install_entry) and (folder or port):
            raise UsageError("--update and --install-entry open no window. Leave out the folder and --port.")
        if update:
            origin.update(say)
        if install_entry:
            system.check_libraries()
            say(f"Wrote {entry.install()}")
        if not (update or install_entry):
            first = recent.first_project(folder)
            Store().create()
            system.check_libraries()
            system.join_desktop()
            from nova_ray.desktop import window

            window.run(first, port)
