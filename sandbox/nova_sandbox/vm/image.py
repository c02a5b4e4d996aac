"""Builds what a guest boots: Debian's kernel, and a root file system that holds only the agent and its Python."""

import functools
import hashlib
import lzma
import os
import platform
import re
import stat
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from nova_sandbox.folders import cache_folder
from nova_sandbox.jobs import SandboxError
from nova_sandbox.vm import manifest

GUEST = Path(__file__).with_name("guest")
KERNEL_PACKAGE = "linux-image-amd64"  # the cloud kernel has no 9p
MODULES = ("virtio_mmio", "virtio_console", "9pnet_virtio", "9p", "virtio_net", "vmw_vsock_virtio_transport")
MODULE_FOLDERS = re.compile(r"/kernel/(drivers/(virtio|char|net)|fs/(9p|netfs|fscache)|net/(9p|core|vmw_vsock))/[^/]+$")
INIT = b"#!/python -IBSuXutf8\nimport sys\nsys.path.append('/')\nfrom nova_vm import agent\nagent.main()\n"
LIST_IMPORTS = """
import sys
sys.path.append(sys.argv[1])
import guest.agent
for name, module in sys.modules.items():
    if name.partition(".")[0] != "guest":
        print(getattr(module, "__file__", None) or "", getattr(module, "__cached__", None) or "", sep="\\n")
"""


@functools.cache
def _fingerprint() -> str:
    """The agent's Python later loads modules and libraries from the host, so the two must be the same."""
    key = hashlib.sha256(repr((os.path.realpath(sys.executable), sys.version, platform.libc_ver())).encode())
    for source in [Path(__file__), *sorted(GUEST.glob("*.py"))]:
        key.update(source.read_bytes())
    return key.hexdigest()[:16]


def image_folder() -> Path:
    return cache_folder() / "vm" / f"image-{_fingerprint()}"


def build_image(folder: Path, package: Path | None = None) -> None:
    """Write `kernel` and `rootfs`, and sign them. Nothing is installed, so this needs no privileges."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        kernel, modules = _unpack(package or _download(Path(scratch)))
        files = {
            "/init": INIT,
            **_python(),
            **{f"/nova_vm/{path.name}": path.read_bytes() for path in GUEST.glob("*.py")},
        }
        for number, name in enumerate(dict.fromkeys(_in_loading_order(MODULES, modules))):
            files[f"/modules/{number:02}-{name}.ko"] = modules[name]
        for name, content in (("kernel", kernel), ("rootfs", b"".join(_cpio(files)))):
            Path(scratch, name).write_bytes(content)
            Path(scratch, name).chmod(0o644)
            Path(scratch, name).replace(folder / name)
    manifest.sign([folder / "kernel", folder / "rootfs"])


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    english = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, cwd=cwd, env=english, capture_output=True, text=True, check=True).stdout


def _download(folder: Path) -> Path:
    try:
        name = re.findall(r"Depends: (linux-image-\S+)", _output("apt-cache", "depends", KERNEL_PACKAGE))[0]
        _output("apt-get", "download", name, cwd=folder)
    except (OSError, IndexError, subprocess.CalledProcessError):
        raise SandboxError(
            f"apt could not fetch Debian's {KERNEL_PACKAGE}. Run `sudo apt update`, "
            "or download a Debian linux-image package and name it with --kernel-package."
        ) from None
    return next(folder.glob("*.deb"))


def _unpack(package: Path) -> tuple[bytes, dict[str, bytes]]:
    kernel, modules = b"", {}
    command = ["dpkg-deb", "--fsys-tarfile", os.path.abspath(package)]
    try:
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as unpacking,
            tarfile.open(fileobj=unpacking.stdout, mode="r|", bufsize=1 << 16) as archive,
        ):
            for entry in archive:
                is_kernel, name = "/boot/vmlinuz-" in entry.name, os.path.basename(entry.name)
                if entry.isfile() and (is_kernel or MODULE_FOLDERS.search(entry.name)):
                    content = archive.extractfile(entry).read()  # type: ignore[union-attr]
                    if is_kernel:
                        kernel = content
                    else:
                        modules[name.partition(".")[0]] = lzma.decompress(content) if name.endswith(".xz") else content
    except (OSError, tarfile.TarError) as error:
        raise SandboxError(f"dpkg-deb cannot unpack {package}: {error}. Name a Debian linux-image package.") from None
    if not kernel or "9p" not in modules:
        raise SandboxError(f"{package} holds no kernel with 9p modules. Use the one that {KERNEL_PACKAGE} depends on.")
    return kernel, modules


def _in_loading_order(names: tuple[str, ...], modules: dict[str, bytes]) -> Iterator[str]:
    for name in filter(modules.__contains__, names):  # one that is not there is built into the kernel
        needs = re.findall(rb"\0depends=([^\0]*)", modules[name])[0].decode()
        yield from _in_loading_order(tuple(needs.split(",")), modules)
        yield name


def _python() -> dict[str, bytes | Path]:
    """The interpreter and what the agent imports, at the paths that they have here. A Path stands for a link."""
    python = os.path.realpath(sys.executable)
    imported = _output(python, "-IBSXutf8", "-c", LIST_IMPORTS, GUEST.parent).split("\n")
    # A loader that starts without its cache never looks for it again, and would miss the host's libraries.
    paths = [path for path in [python, os.__file__, "/etc/ld.so.cache", *imported] if os.path.isfile(path)]
    needed = _output("ldd", python, *(path for path in paths if path.endswith(".so")))
    libraries = [os.path.normpath(path) for path in re.findall(r"(?m)^\t(?:\S+ => )?(/.+) \(0x", needed)]
    # The loader cannot follow $ORIGIN before /proc is mounted, but it always searches /usr/lib.
    links = {"/python": Path(python)} | {f"/usr/lib/{os.path.basename(path)}": Path(path) for path in libraries}
    return {**links, **{path: Path(path).read_bytes() for path in [*paths, *libraries]}}


def _cpio(files: dict[str, bytes | Path]) -> Iterator[bytes]:
    """The "newc" format, in which Linux takes its first file system."""
    folders = sorted({str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]})
    entries = [(name, stat.S_IFDIR, b"", 0) for name in folders]
    for name, content in files.items():
        if isinstance(content, Path):
            entries.append((name, stat.S_IFLNK, bytes(content), 0))
        else:  # bytecode is valid only beside a source of the same age
            entries.append((name, stat.S_IFREG, content, int(os.path.getmtime(name)) if os.path.exists(name) else 0))
    for inode, (name, kind, content, modified) in enumerate([*entries, ("TRAILER!!!", 0, b"", 0)], 1):
        path = os.fsencode(name.lstrip("/")) + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, modified, len(content), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + path, content):
            yield part + bytes(-len(part) % 4)
