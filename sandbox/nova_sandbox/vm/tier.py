"""Runs jobs in VMs, and keeps a snapshot for each kind of machine."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import shutil
import threading
from pathlib import Path

from filelock import FileLock

from nova_sandbox.jobs import MIB, Execution, Job, Limits, SandboxError
from nova_sandbox.launcher import Order
from nova_sandbox.machine import Config, Resources
from nova_sandbox.pool import LauncherPool
from nova_sandbox.vm import jail, lifecycle, manifest, qemu
from nova_sandbox.vm.config import check_capacity
from nova_sandbox.vm.image import image_folder
from nova_sandbox.workspace import Workspace, Workspaces

BOOT_SECONDS = 120
KVM_BOOT_SECONDS = 15
SILENT_SECONDS = 30
KERNEL_MB = 256  # what the default machine has beyond the job's memory limit
VERSION = 1


@dataclasses.dataclass(frozen=True)
class Abilities:
    """What has been seen to work on this host. A device can open and still not run a guest."""

    kvm: bool = False
    vsock: bool = False

    def __str__(self) -> str:
        return f"{'KVM' if self.kvm else 'emulated'}, over {'VSOCK' if self.vsock else 'virtio-serial'}"

    def within_reach(self) -> "Abilities":
        kvm, vsock = (os.access(device, os.R_OK | os.W_OK) for device in (qemu.KVM_DEVICE, qemu.VSOCK_DEVICE))
        return Abilities(self.kvm and kvm, self.vsock and vsock)

    def write(self) -> None:
        (image_folder() / "host.json").write_text(json.dumps({"version": VERSION, **vars(self)}))

    @classmethod
    def read(cls) -> "Abilities":
        try:
            found = json.loads((image_folder() / "host.json").read_bytes())
            return cls(found["kvm"], found["vsock"]).within_reach()
        except (OSError, ValueError, KeyError, TypeError):
            raise SandboxError("It has no image for this Python and nova-ray. Build one: nova vm image") from None


class Machines:
    def __init__(self, pool: LauncherPool, abilities: Abilities | None = None) -> None:
        qemu.find()
        self._pool, self._abilities = pool, abilities or Abilities.read()

    def run(self, job: Job, workspace: Workspace, cancel: threading.Event, agent: str = "") -> Execution:
        config = job.machine.config if job.machine else _machine_for(job.limits)
        if job.machine:
            check_capacity(config)
        if moved := [drive.path for drive in config.drives if os.path.realpath(drive.path) != drive.path]:
            raise SandboxError(f"The drive {moved[0]} has become a link since its hac.toml was read. Try again.")
        hardware = self._hardware(config, job.network)
        try:
            snapshot = self._snapshot(config, hardware, cancel)
            order = jail.job_order(job, config, workspace.folder, hardware, snapshot)
            return self._launch(order, workspace, config, hardware, cancel, agent)
        except OSError as error:
            raise SandboxError(f"Cannot store the VM: {error}. Set NOVA_CACHE to a folder with room.") from None

    def _hardware(self, config: Config, network: bool) -> qemu.Hardware:
        if config.vm.provider == "qemu-kvm" and not self._abilities.kvm:
            raise SandboxError('vm.provider is "qemu-kvm", but KVM does not run guests here. Use "qemu".')
        kvm = self._abilities.kvm and config.vm.provider != "qemu-tcg"
        return qemu.Hardware(config.resources.vcpus, config.resources.memory_mb, network, kvm, self._abilities.vsock)

    def _snapshot(self, config: Config, hardware: qemu.Hardware, cancel: threading.Event) -> dict[str, Path]:
        boot = {name: Path(vars(config.boot)[f"{name}_path"] or image_folder() / name) for name in ("kernel", "rootfs")}
        try:
            digests = [manifest.verify(file) for file in boot.values()]
        except manifest.Unsigned as error:
            own = " If the file is your own, `nova vm sign FILE` signs it." * any(vars(config.boot).values())
            raise SandboxError(f"{error} Build the image again: nova vm image.{own}") from None
        origin = (VERSION, digests, qemu.command(hardware, restoring=False, cid=0), os.stat(qemu.find()).st_mtime)
        folder = image_folder() / "snapshots" / hashlib.sha256(repr(origin).encode()).hexdigest()[:16]
        files = {name: folder / name for name in ("memory", "state")}
        if not _is_signed(files):
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not _is_signed(files):
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir(mode=0o700)
                    self._boot(config, hardware, boot | files, cancel)
                    manifest.sign(files.values())
        return files

    def _boot(self, config: Config, hardware: qemu.Hardware, files: dict[str, Path], cancel: threading.Event) -> None:
        files["memory"].touch()
        files["memory"].chmod(0o666)  # for the jail's user; its folder is private
        os.truncate(files["memory"], hardware.memory_mb * MIB)
        job = Job("command", limits=Limits(seconds=BOOT_SECONDS + 60))
        with Workspaces().lend(None, {}, {}) as workspace:
            order = jail.boot_order(job, workspace.folder, hardware, files)
            if (done := self._launch(order, workspace, config, hardware, cancel)).exit_code:
                raise SandboxError(f"The VM {config.vm.name} did not boot: {done.limit or done.stderr}.")

    def _launch(
        self,
        order: Order,
        workspace: Workspace,
        config: Config,
        hardware: qemu.Hardware,
        cancel: threading.Event,
        agent: str = "",
    ) -> Execution:
        with lifecycle.slot(cancel) as path:
            lifecycle.Record(path, config.vm.name, agent, hardware.vcpus, hardware.memory_mb, config.metadata).write()
            boot_seconds = KVM_BOOT_SECONDS if hardware.kvm else BOOT_SECONDS
            order["vm"] |= {"record": path, "boot_seconds": boot_seconds, "silent_seconds": SILENT_SECONDS}
            disk_before = workspace.size + order.get("drives_before", 0)
            order |= {"tier": "vm", "scratch": str(workspace.folder), "disk_before": disk_before, "warm": False}
            try:
                done = self._pool.run(order, cancel)
            finally:
                (record := lifecycle.Record.read(path)).end()
        if record.problem and not done.limit:
            raise SandboxError(f"The VM {record.name} {record.problem}")
        return dataclasses.replace(done, limit=record.limit or done.limit)


def find_abilities() -> Abilities:
    """The best way in which a job really runs here. It leaves the default machine's snapshot behind."""
    shutil.rmtree(image_folder() / "snapshots", ignore_errors=True)
    ways = (Abilities(kvm, vsock).within_reach() for kvm in (True, False) for vsock in (True, False))
    *better, plainest = dict.fromkeys(ways)
    for abilities in better:
        with contextlib.suppress(SandboxError):
            return _tried(abilities)
        shutil.rmtree(image_folder() / "snapshots", ignore_errors=True)
    return _tried(plainest)


def _tried(abilities: Abilities) -> Abilities:
    with contextlib.closing(LauncherPool("nova_sandbox.vm.monitor")) as pool, Workspaces().lend(None, {}, {}) as space:
        done = Machines(pool, abilities).run(Job("python", ("print(1)",)), space, threading.Event())
    if done.stdout != "1\n":
        raise SandboxError(f"The VM boots, but runs no job: {done.stderr[-600:] or done.limit}. Run `nova doctor`.")
    return abilities


def _is_signed(files: dict[str, Path]) -> bool:
    try:
        return all(map(manifest.verify, files.values()))
    except manifest.Unsigned:
        return False


def _machine_for(limits: Limits) -> Config:
    """In whole GiB, so that few snapshots are needed."""
    return Config(resources=Resources(memory_mb=1024 * math.ceil(limits.memory_bytes / 2**30) + KERNEL_MB))
