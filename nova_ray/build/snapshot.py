"""Captures a working tree as it is, without its ignored files and secrets. Writes nothing to the repository."""

import functools
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from nova_actors.errors import UsageError
from nova_ray.build.git import Project, listed, resolve
from nova_ray.build.private import is_secret

MAX_FILES = 100_000
MAX_FILE_BYTES = 20 * 1024**2
MAX_TOTAL_BYTES = 1024**3
GENERATED = {
    "__pycache__",
    "node_modules",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".hypothesis",
}


class Snapshot(BaseModel):
    head: str | None
    archive: str = ""
    """The hash of a zip archive of the files."""
    uncommitted: list[str] = []
    """The paths that differ from `head`, deleted ones included."""
    links: dict[str, str] = {}
    locked: list[str] = []
    """Paths that a change may not write to, with everything beneath them."""
    left_out: list[str] = []
    ignored: list[str] = []
    """Files and folders that exist and that git ignores. A change may not create their namesakes."""


def list_files(folder: Path) -> list[str]:
    """Tracked files, and untracked ones that are neither ignored nor an environment or cache."""
    others = listed(folder, "ls-files", "--others", "--exclude-standard")
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in others if name.endswith("/pyvenv.cfg"))
    wanted = (n for n in others if not n.startswith(environments) and GENERATED.isdisjoint(n.split("/")))
    return sorted({*listed(folder, "ls-files", "--cached"), *wanted})


def take_snapshot(project: Project) -> tuple[Snapshot, bytes]:
    folder = project.folder
    snapshot = Snapshot(head=resolve(folder, "HEAD^{commit}"))
    files: dict[str, os.stat_result] = {}
    names = list(_walk(folder, snapshot))
    # With text for paths, and each folder resolved once: pathlib would take most of the time.
    is_real = functools.cache(lambda parent: os.path.realpath(parent) == parent)
    for name in names:
        path = f"{folder}/{name}"
        if is_secret(name) or not _is_text(name):
            snapshot.left_out.append(name)
        elif os.path.islink(path):
            snapshot.links[name] = os.readlink(path)
        elif os.path.isfile(path) and is_real(os.path.dirname(path)):
            files[name] = os.stat(path)
    snapshot.left_out += [name for name, status in files.items() if status.st_size > MAX_FILE_BYTES]
    files = {name: status for name, status in files.items() if status.st_size <= MAX_FILE_BYTES}
    if len(files) > MAX_FILES or sum(status.st_size for status in files.values()) > MAX_TOTAL_BYTES:
        raise UsageError(
            f"{folder} holds more than {MAX_FILES:,} files or 1 GiB. Ignore some, or give --repo a folder within it."
        )
    archive = _pack(folder, files, snapshot)
    kept = set(names) - set(snapshot.left_out)
    snapshot.uncommitted = _uncommitted(project, kept, snapshot)
    snapshot.locked += [*snapshot.links, *snapshot.left_out]
    ignored = listed(folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    snapshot.ignored = [name.removesuffix("/") for name in ignored if GENERATED.isdisjoint(name.split("/"))]
    return snapshot, archive


def _walk(folder: Path, snapshot: Snapshot, prefix: str = "") -> Iterator[str]:
    for name in list_files(folder / prefix):
        name = prefix + name.removesuffix("/")
        if os.path.exists(f"{folder}/{name}/.git") and not (folder / name).is_symlink():
            snapshot.locked.append(name)  # a submodule: tests may need it, but it is another repository
            yield from _walk(folder, snapshot, f"{name}/")
        else:
            yield name


def _pack(folder: Path, files: dict[str, os.stat_result], snapshot: Snapshot) -> bytes:
    # A link stands for its target only if the target is itself in the snapshot.
    sources = {name: name for name in files}
    for link in snapshot.links:
        target = os.path.relpath(os.path.realpath(folder / link), folder)
        sources |= {link + name[len(target) :]: name for name in files if f"{name}/".startswith(f"{target}/")}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, source in sources.items():
            try:
                with open(f"{folder}/{source}", "rb", buffering=0) as file:
                    content = file.read()
            except OSError as error:
                raise UsageError(f"Cannot read {folder / source}: {error.strerror}. Fix that, or ignore it.") from None
            if is_secret(source, content):
                snapshot.left_out.append(name)
                continue
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o755 if files[source].st_mode & 0o100 else 0o644) << 16
            archive.writestr(entry, content)
    return packed.getvalue()


def _uncommitted(project: Project, kept: set[str], snapshot: Snapshot) -> list[str]:
    flags = "--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"
    changed = set()
    for line in listed(project.folder, "status", *flags, "."):
        name = line[3:].removeprefix(project.prefix)
        if (name in kept or "D" in line[:2]) and name not in snapshot.left_out:
            changed.add(name)
    return sorted(changed)


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
