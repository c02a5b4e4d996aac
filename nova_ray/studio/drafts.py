"""Workflow files as the editor has them: read, checked and saved, valid or not."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from nova_actors.errors import UsageError
from nova_actors.journal.disk import write_whole
from nova_ray.flowfile.compiler import Flaw, Flawed, compile_document
from nova_ray.flowfile.document import MAX_BYTES, is_workflow, read_document
from nova_ray.flowfile.loader import FLOW_FILES
from nova_ray.flowfile.rewrite import rewritten
from nova_ray.service.view import Refused, View

_saving = threading.Lock()


class Draft(TypedDict):
    document: dict[str, Any]
    revision: str
    """Of the file as it was read."""


def place(view: View, project: str, file: str) -> Path:
    """The file need not exist yet. Its folder must."""
    view.path(str((path := view.place(file, view.project(project))).parent))
    if path.suffix.lower() not in FLOW_FILES:
        raise Refused(f"{file} is not a workflow file. End its name in .yaml or .json.", 400)
    return path


def revision(path: Path) -> str:
    """Nothing, if there is no such file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except FileNotFoundError:
        return ""


def read(path: Path) -> Draft:
    if not (found := revision(path)):
        raise Refused(f"There is no file {path.name}.", 404)
    _check(path, document := read_document(path))
    return Draft(document=document, revision=found)


def flaws(view: View, path: Path, document: dict[str, Any]) -> list[Flaw]:
    try:
        compile_document(document, path, lambda included: view.path(str(included)))
    except Flawed as error:
        return error.flaws
    except UsageError as error:
        return [Flaw(message=str(error), node=None, edge=None)]
    return []


def save(path: Path, draft: Draft) -> Draft:
    """Only over the revision that it was made from."""
    _check(path, draft["document"])
    with _saving:
        found = revision(path) and read(path)["revision"]
        before, mode = (path.read_bytes(), path.stat().st_mode) if found else (b"", 0o644)
        if len(content := rewritten(before, draft["document"], is_json=path.suffix.lower() == ".json")) > MAX_BYTES:
            raise Refused("The file would be larger than 1 MiB. Move a part into another workflow.", 413)
        if (now := revision(path)) != found or now not in (draft["revision"], ""):
            raise Refused(f"{path.name} {'has changed on disk' if draft['revision'] else 'exists already'}.", 409)
        if content != before:
            write_whole(path, content)
            path.chmod(mode)
        return Draft(document=draft["document"], revision=hashlib.sha256(content).hexdigest()[:16])


def _check(path: Path, document: object) -> None:
    if not is_workflow(document):
        raise Refused(f"{path.name} is not a workflow: it needs a `name` and `nodes`.", 400)
    try:
        json.dumps(document, allow_nan=False)
    except (TypeError, ValueError):
        raise Refused(
            f"{path.name} holds a value that JSON cannot, such as .inf or a set. Edit it by hand.", 400
        ) from None
