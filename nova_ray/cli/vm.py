"""`nova vm`: the image that VMs boot, their configuration, and the ones that are live."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from nova_actors.errors import NovaError, UsageError
from nova_ray.cli.output import AsJson, clear_errors, print_json, say

STOP_SECONDS = 10

app = typer.Typer(rich_markup_mode=None)


@contextlib.contextmanager
def _errors(as_json: bool = False) -> Iterator[None]:
    from nova_sandbox.jobs import SandboxError

    with clear_errors(as_json):
        try:
            yield
        except SandboxError as error:
            raise UsageError(str(error)) from None


@app.callback(invoke_without_command=True)
def main(context: typer.Context, as_json: AsJson = False) -> None:
    """List and stop this machine's live VMs, and build their image."""
    if not context.invoked_subcommand:
        list_vms(as_json)


@app.command("list")
def list_vms(as_json: AsJson = False) -> None:
    """List the live VMs. `nova vm` alone does the same."""
    from nova_sandbox.vm.lifecycle import live_vms

    with _errors(as_json):
        records = live_vms()
    if as_json:
        return print_json([dataclasses.asdict(record) for record in records])
    for vm in records:
        labels = [*filter(None, [vm.agent]), *(f"{key}={value}" for key, value in vm.metadata.items())]
        size = f"{vm.vcpus} vCPU  {vm.memory_mb} MiB  {time.time() - vm.started:.0f} s"
        say("  ".join([vm.id, vm.name, vm.state, size, *labels]))
    if not records:
        say("No VM is live.")


@app.command()
def stop(
    name: Annotated[str | None, typer.Argument(metavar="VM", help="An id, or a name for all that have it.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Stop every live VM.")] = False,
) -> None:
    """Stop live VMs. Their jobs end with an error."""
    from nova_sandbox.vm.lifecycle import live_vms

    with _errors():
        if bool(name) == everything:
            raise UsageError("Name one VM, or give --all.")
        chosen = {vm.id: vm for vm in live_vms() if everything or name in (vm.id, vm.name)}
        if name and not chosen:
            raise UsageError(f"No live VM is called {name!r}. `nova vm` lists them.")
        for vm in chosen.values():
            vm.ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        while left := [vm.id for vm in live_vms() if vm.id in chosen]:
            if time.monotonic() > deadline:
                raise NovaError(f"{', '.join(left)} did not stop. End the command that started it.")
            time.sleep(0.05)
    say(f"Stopped {', '.join(chosen)}." if chosen else "No VM is live.")


@app.command()
def image(
    kernel_package: Annotated[
        Path | None, typer.Option(metavar="DEB", help="A Debian linux-image package. By default apt fetches one.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Only write a kernel and rootfs there.")] = None,
) -> None:
    """Build and sign the image, and take its first snapshot. Needs no privileges."""
    from nova_sandbox.native.bubblewrap import find_program
    from nova_sandbox.vm import qemu
    from nova_sandbox.vm.image import build_image, image_folder
    from nova_sandbox.vm.tier import find_abilities

    with _errors():
        qemu.find()
        find_program("bwrap", "bubblewrap")
        say("Building the image...", err=True)
        build_image(folder := out or image_folder(), kernel_package)
        if out:
            return say(f"Wrote and signed kernel and rootfs in {folder}.")
        (abilities := find_abilities()).write()
        say(f"The image is in {folder}. VMs run here: {abilities}.")


@app.command()
def sign(files: Annotated[list[Path], typer.Argument(metavar="FILE...")]) -> None:
    """Trust a kernel or rootfs of your own: sign it into the manifest.json beside it."""
    from nova_sandbox.vm import manifest

    with _errors():
        if wrong := [file for file in files if not file.is_file()]:
            raise UsageError(f"{wrong[0]} is not a file. Name a kernel or a rootfs.")
        manifest.sign(file.resolve() for file in files)
    say(f"Signed {', '.join(map(str, files))}.")


@app.command()
def check(file: Annotated[Path, typer.Argument(metavar="FILE")] = Path("hac.toml")) -> None:
    """Check a hac.toml's fields and this host's capacity, and print it with defaults and full paths."""
    from nova_sandbox.vm.config import check_capacity, load_machine, print_config

    with _errors():
        check_capacity(config := load_machine(file).config)
    say(print_config(config).rstrip())
