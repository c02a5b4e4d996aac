"""QEMU's command line. A snapshot can be restored only on the hardware that it was taken on."""

import functools
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from nova_sandbox.jobs import SandboxError

PROGRAMS = "/usr/local/bin:/usr/bin"  # the jail shows no others
EXPORT = "/guest"
FILES = "/machine"
"""Where the jail holds the job's view, and the files of the machine itself, which the guest must not see."""
CHANNEL, CONTROL, VHOST = range(100, 103)
"""Descriptors that QEMU inherits."""
# A clone has to translate all the code that it runs, so whatever the kernel leaves out is time saved.
KERNEL = (
    "console=ttyS0 quiet panic=-1 reboot=t "
    "lsm=capability audit=0 psi=0 init_on_alloc=0 hardened_usercopy=off cgroup.memory=nokmem nowatchdog"
)
KVM_DEVICE, VSOCK_DEVICE = "/dev/kvm", "/dev/vhost-vsock"


@dataclass(frozen=True)
class Hardware:
    vcpus: int
    memory_mb: int
    network: bool
    kvm: bool
    vsock: bool


def find() -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SandboxError("It needs Linux on x86-64.")
    if not (path := shutil.which("qemu-system-x86_64", path=PROGRAMS)):
        raise SandboxError("QEMU is not installed. On Debian or Ubuntu: sudo apt install qemu-system-x86")
    return path


@functools.cache
def _counter_mhz() -> int:
    """An emulated guest reads the host's time-stamp counter. On a busy host it fails to time it, and hangs."""
    return round(float(re.findall(r"bogomips\s*: (\S+)", Path("/proc/cpuinfo").read_text())[0]) / 2)


def command(hardware: Hardware, *, restoring: bool, cid: int) -> list[str]:
    # An emulated processor does not speculate, so the kernel's mitigations would only slow it.
    kernel = KERNEL if hardware.kvm else f"{KERNEL} mitigations=off tsc=reliable tsc_early_khz={_counter_mhz()}000"
    # Clones map the snapshot's memory privately: a restore copies nothing, and no write reaches the file.
    memory = f"size={hardware.memory_mb}M,mem-path={FILES}/memory,share={'off' if restoring else 'on'}"
    options = [
        ("-M", "microvm,memory-backend=ram,rtc=on"),
        ("-accel", "kvm" if hardware.kvm else "tcg,tb-size=256"),
        ("-cpu", "host" if hardware.kvm else "Westmere-v1,rdrand=on"),  # without rdrand, it boots with no entropy
        ("-smp", str(hardware.vcpus)),
        ("-m", f"{hardware.memory_mb}M"),
        ("-object", f"memory-backend-file,id=ram,reserve=off,{memory}"),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-chardev", f"socket,id=control,fd={CONTROL}"),
        ("-mon", "control,mode=control"),
        ("-chardev", f"socket,id=channel,fd={CHANNEL}"),
        ("-device", "virtio-serial-device,max_ports=2"),
        ("-device", "virtserialport,chardev=channel"),
    ]
    for tag in ("cached", "live"):
        options.append(("-fsdev", f"local,id={tag},path={EXPORT},security_model=none,multidevs=remap"))
        options.append(("-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"))
    if hardware.network:
        options += [("-netdev", "user,id=net,ipv6=off"), ("-device", "virtio-net-device,netdev=net")]
    if hardware.vsock:
        options.append(("-device", f"vhost-vsock-device,guest-cid={cid},vhostfd={VHOST}"))
    if restoring:
        options.append(("-incoming", "defer"))
    else:
        options += [("-kernel", f"{FILES}/kernel"), ("-initrd", f"{FILES}/rootfs"), ("-append", kernel)]
    return [find(), "-nodefaults", "-no-user-config", "-no-reboot", *(word for pair in options for word in pair)]
