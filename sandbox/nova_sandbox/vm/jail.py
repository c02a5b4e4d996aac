"""QEMU runs in the process tier's jail, so a guest that breaks out of it finds only the job's own view."""

import dataclasses
import json
import os
import secrets
import site
import sys
from pathlib import Path
from typing import Any

from nova_sandbox.jobs import MIB, Job
from nova_sandbox.launcher import Order
from nova_sandbox.machine import Config
from nova_sandbox.native import bubblewrap
from nova_sandbox.native.view import SYSTEM, Mount, View, environment_of, view_of
from nova_sandbox.vm import qemu
from nova_sandbox.watchdog import disk_used

QEMU_BYTES = 512 * MIB  # its own memory, beside the guest's
EVENTS = "/nova/events"


def boot_order(job: Job, scratch: Path, hardware: qemu.Hardware, files: dict[str, Path]) -> Order:
    """Boot `kernel` and `rootfs`, and leave a snapshot in `memory` and `state`."""
    return _order(job, scratch, hardware, files, [Mount(str(scratch / "work"), qemu.EXPORT)])


def job_order(job: Job, config: Config, scratch: Path, hardware: qemu.Hardware, files: dict[str, Path]) -> Order:
    """Restore `memory` and `state`, and run the job."""
    view = view_of(job, scratch)
    mounts = [Mount(d.path, f"/mnt/{os.path.basename(d.path)}", not d.read_only) for d in config.drives]
    drives = [mount.source for mount in mounts if mount.writable]
    mounts += [mount for mount in view.mounts if mount.target not in (EVENTS, "/etc/resolv.conf")]
    made = {"/nova/metadata.json": json.dumps(config.metadata), EVENTS: ""}
    for target, text in (made | ({"/etc/resolv.conf": "nameserver 10.0.2.3\n"} if job.network else {})).items():
        (file := scratch / f"vm-{os.path.basename(target)}").write_text(text)
        file.chmod(0o644)
        mounts.append(Mount(str(file), target))
    for name in ("proc", "dev"):  # for the guest to mount its own on
        (scratch / name).mkdir()
        mounts.append(Mount(str(scratch / name), f"/{name}"))
    exported = [dataclasses.replace(mount, target=qemu.EXPORT + mount.target) for mount in mounts]
    order = _order(job, scratch, hardware, files, exported)
    live = [mount.target for mount in mounts if mount.writable]
    order["vm"]["guest"] = {
        "name": config.vm.name,
        "argv": view.argv,
        "env": view.env,
        "folder": job.folder,
        "limits": vars(job.limits),
        "mounts": [(m.target, m.writable) for m in mounts if any(map(Path(m.target).is_relative_to, live))],
        "events": view.env.get("NOVA_EVENTS") == EVENTS and EVENTS,
        "python": _loaded_python(job, scratch),
        "filter": bubblewrap.seccomp_filter().hex() * hardware.vsock,
    }
    return order | {"drives": drives, "drives_before": disk_used(drives)}


def _loaded_python(job: Job, scratch: Path) -> dict[str, Any] | None:
    """How the agent's interpreter can stand in for the job's, if it is the same and needs no other options."""
    if job.program != "python" or environment_of(job).python != os.path.abspath(sys.executable):
        return None
    if any(name.startswith(("PYTHON", "LC_", "LANG", "LD_", "TZ")) for name in job.env):
        return None
    if any(name.removesuffix(".py") in sys.stdlib_module_names for name in os.listdir(scratch / "work")):
        return None  # the agent may have loaded the module that this one hides
    return {"prefix": sys.prefix, "packages": site.getsitepackages()}


def _leads_to_usr(path: str) -> bool:
    return os.path.islink(path) and os.path.realpath(path).startswith("/usr/")


def _order(job: Job, scratch: Path, hardware: qemu.Hardware, files: dict[str, Path], exported: list[Mount]) -> Order:
    cid = 3 + secrets.randbelow(2**31) if hardware.vsock else 0
    own = (*SYSTEM, *["/etc/resolv.conf"] * job.network)
    mounts = [Mount(path, path) for path in own if os.path.exists(path)]
    # QEMU opens the memory for writing even to map it privately. A change would fail the next check of the manifest.
    mounts += [Mount(str(files[name]), f"{qemu.FILES}/{name}", name == "memory") for name in files if name != "state"]
    mounts += exported
    # The guest's kernel keeps one place for each folder, so /lib must be a link to /usr/lib and not a second mount.
    links = {m.target: os.path.realpath(m.source) for m in mounts if m.source in SYSTEM and _leads_to_usr(m.source)}
    command = qemu.command(hardware, restoring="kernel" not in files, cid=cid)
    view = View([mount for mount in mounts if mount.target not in links], command, {}, links)
    # The guest counts the job's own memory and processes. These limits are for QEMU.
    limits = dataclasses.replace(job.limits, memory_bytes=hardware.memory_mb * MIB + QEMU_BYTES, processes=64)
    outer = dataclasses.replace(job, limits=limits, folder="/")
    return {
        "argv": bubblewrap.jail(outer, view, scratch, [qemu.KVM_DEVICE] * hardware.kvm),
        "limits": vars(limits),
        "vm": {"state": str(files["state"]), "cid": cid},
    }
