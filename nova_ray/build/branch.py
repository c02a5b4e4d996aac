"""Puts a change on a new branch, and later into the working tree. HEAD and the index are never touched."""

import os
import re
import tempfile
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from nova_actors.errors import NovaError, UsageError
from nova_ray.build.git import Project, git, resolve, run_git
from nova_ray.build.snapshot import Snapshot
from nova_ray.codemap.tree import Tree


class Conflict(NovaError):
    pass


def check_branches(project: Project) -> None:
    if resolve(project.root, "refs/heads/nova"):
        raise UsageError("A branch named 'nova' keeps git from creating 'nova/...'. Rename it: git branch -m nova NAME")


def name_for(request: str, run_id: str) -> str:
    words = textwrap.shorten(" ".join(re.findall(r"[a-z0-9]+", request.lower())), 40, placeholder="").split()
    return "nova/" + "-".join([*words, run_id.replace(".", "-")])


def ship(project: Project, snapshot: Snapshot, changed: Tree, request: str, run_id: str) -> str:
    """Commit the change, above a commit of any uncommitted work. Safe to repeat."""
    branch, parent = name_for(request, run_id), snapshot.head
    if snapshot.uncommitted:
        work = _write_tree(project, parent, Tree(changed.archive), snapshot.uncommitted, snapshot.links)
        if not parent or work != resolve(project.root, f"{parent}^{{tree}}"):
            parent = _commit(project, work, parent, "Uncommitted work, as it was when the build began")
    tree = _write_tree(project, parent, changed, changed.changes, {})
    if resolve(project.root, f"refs/heads/{branch}^{{tree}}") != tree:
        subject = textwrap.shorten(request, 72, placeholder="...")
        body = "" if subject == request else f"{request}\n\n"
        commit = _commit(project, tree, parent, f"{subject}\n\n{body}Nova-Run: {run_id}")
        git(project.root, "update-ref", f"refs/heads/{branch}", commit, "")
    return branch


def _write_tree(
    project: Project, parent: str | None, files: Tree, paths: Iterable[str], links: Mapping[str, str]
) -> str:
    # Through a scratch work tree, so that git applies the repository's filters and line-ending rules.
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work")
        work.mkdir()
        for path in paths:
            if path in links or path in files:
                target = work / project.prefix / path
                target.parent.mkdir(parents=True, exist_ok=True)
                if path in links:
                    target.symlink_to(links[path])
                else:
                    target.write_bytes(files.content(path))
                    target.chmod(files.mode(path))
        git_dir = git(project.root, "rev-parse", "--absolute-git-dir")
        env = {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(work), "GIT_INDEX_FILE": f"{scratch}/index"}
        env |= {"GIT_CONFIG_PARAMETERS": "'core.splitIndex=false' 'core.sparseCheckout=false' 'core.safecrlf=false'"}
        git(work, "read-tree", parent or "--empty", env=env)
        names = b"".join(os.fsencode(project.prefix + path) + b"\0" for path in paths)
        git(work, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names, env=env)
        return git(work, "write-tree", env=env)


def _commit(project: Project, tree: str, parent: str | None, message: str) -> str:
    env: dict[str, str] = {}
    if run_git(project.root, "var", "GIT_COMMITTER_IDENT").returncode:  # git does not know the user
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "nova-ray", f"GIT_{role}_EMAIL": "nova-ray@localhost"}
    parents = ["-p", parent] if parent else []
    return git(project.root, "commit-tree", tree, *parents, stdin=f"{message}\n".encode(), env=env)


def apply(project: Project, changed: Tree, earlier: Sequence[Mapping[str, bytes | None]] = ()) -> list[str]:
    """Merge the change three-way into the files as they are now. Returns those that it had to write.

    `earlier` are versions of the same change. If the files hold one of them, this one replaces it.
    """

    def on_disk(path: str) -> bytes | None:
        return target.read_bytes() if (target := project.folder / path).is_file() else None

    def is_applied(version: Tree) -> bool:
        return all(
            merge(version.original(p), on_disk(p), content) == (True, on_disk(p))
            for p, content in version.changes.items()
        )

    base = next(filter(is_applied, (Tree(changed.archive, version) for version in earlier)), Tree(changed.archive))
    merged: dict[Path, bytes | None] = {}
    conflicts = []
    for path in changed.changed_since(base):
        target, ours = project.folder / path, on_disk(path)
        blocked = target.resolve() != target or target.is_dir() or any(map(Path.is_file, target.parents))
        clean, content = merge(base.get(path), ours, changed.get(path))
        if blocked or not clean:
            conflicts.append(path)
        elif content != ours:
            merged[target] = content
    if conflicts:
        raise Conflict(f"Nothing was changed: {', '.join(conflicts)} changed since the build, in the same place.")
    _write_all({target: content for target, content in merged.items() if content is not None})
    for target, content in merged.items():
        if content is None:
            target.unlink()
        elif (name := str(target.relative_to(project.folder))) not in base and changed.mode(name) & 0o100:
            target.chmod(changed.mode(name))
    return [str(target.relative_to(project.folder)) for target in merged]


def merge(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> tuple[bool, bytes | None]:
    """Whether the two merge without conflict, and the result. None is a file that is not there."""
    if ours in (base, theirs):
        return True, theirs
    if base is None or ours is None or theirs is None:
        return False, None
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in {"ours": ours, "base": base, "theirs": theirs}.items():
            Path(scratch, name).write_bytes(content)
        done = run_git(Path(scratch), "merge-file", "--stdout", "ours", "base", "theirs")
    return not done.returncode, done.stdout


def _write_all(files: dict[Path, bytes]) -> None:
    """Everything is written beside its target first, so that a full disk leaves the user's files whole."""
    drafts = {target: target.with_name(f".{target.name}.nova-draft") for target in files}
    try:
        for target, draft in drafts.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[target])
            if target.exists():
                draft.chmod(target.stat().st_mode)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
