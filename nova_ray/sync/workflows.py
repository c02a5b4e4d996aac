"""Keeps the saved workflow files in step with the logs. Each is a Loro text, so edits to different lines merge."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loro import LoroDoc

from nova_actors.journal.disk import write_whole
from nova_ray.sync import WORKFLOWS, documents
from nova_ray.sync.log import MAX_ENTRY_BYTES
from nova_ray.sync.logbook import Logbook

NAME = re.compile(r"\w[\w .-]{0,99}\.(ya?ml|json)", re.IGNORECASE)  # no Python, which would run outside the sandbox
KEY = re.compile(rf"(?P<name>{NAME.pattern})@(?P<mark>[0-9a-f]{{14}})", re.IGNORECASE)


class Left(NamedTuple):
    """A file as it was last left: its document's key, the mark of its text, and the document as it then stood."""

    key: str = ""
    mark: str = ""
    snapshot: str = ""


def stamp(home: Path) -> list[tuple[str, int, int]]:
    return [(path.name, (status := path.stat()).st_mtime_ns, status.st_size) for path in _files(home)]


def _files(home: Path) -> list[Path]:
    return sorted(path for path in (home / WORKFLOWS).glob("*") if NAME.fullmatch(path.name) and path.is_file())


def _text(path: Path) -> str:
    """Nothing if there is no file. Bytes stand as characters, so any encoding passes, and the last line gets an end."""
    return path.read_bytes().decode("latin-1") + "\n" if path.is_file() else ""


def _mark(text: str) -> str:
    return text and hashlib.sha256(text.encode()).hexdigest()[:14]


def settle(book: Logbook) -> None:
    _publish_all(book)
    for log in book.readable("workflows"):
        while (found := book.unread(log, book.fact(cursor := f"read {log.folder.name}")))[0]:
            for row in found[0]:
                with book.decoding(log, row):
                    if not KEY.fullmatch(row.key):
                        raise ValueError
                    document = documents.merged(book, row.key, str(json.loads(row.data)))
                    documents.fields_of(document), document.get_text("text").to_string().encode("latin-1")
                    documents.save(book, row.key, document)
            book.keep(cursor, [*found[1]])
    _write_files(book)


def republish(book: Logbook) -> None:
    book.write("workflows", [("workflow", key, documents.encoded(document)) for key, document in _documents(book)])


def _left(book: Logbook) -> dict[str, Left]:
    return {name: Left(*left) for name, left in book.fact("files", {}).items()}


def _leave(book: Logbook, name: str, left: Left) -> None:
    book.keep("files", {other: [*its] for other, its in (_left(book) | {name: left}).items() if its.mark})
    book.keep("writing", None)


@contextlib.contextmanager
def _on_its_own(book: Logbook, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        book.alerts.add("warning", f"The workflow {name} does not sync", str(error.strerror))


def _publish_all(book: Logbook) -> None:
    if writing := book.fact("writing"):  # as a crash left it
        name, left = writing[0], Left(*writing[1])
        with _on_its_own(book, name):
            _leave(
                book,
                name,
                left if _mark(_text(book.home / WORKFLOWS / name)) == left.mark else _left(book).get(name, Left()),
            )
    files = _left(book)
    for name in {path.name for path in _files(book.home)} | files.keys():
        with _on_its_own(book, name):
            if _mark(text := _text(book.home / WORKFLOWS / name)) != (left := files.get(name, Left())).mark:
                _publish(book, name, text, left)


def _publish(book: Logbook, name: str, text: str, left: Left) -> None:
    """The same edit always makes the same operations, so it counts once: on two devices, or again after a crash."""
    key, base = left.key or f"{name}@{_mark(text)}", left.snapshot
    if not base:
        (first := LoroDoc()).peer_id = int(_mark(text), 16)
        first.get_text("text").insert(0, text)
        base = documents.encoded(documents.merged(book, key, documents.encoded(first)))
    document = documents.decoded(base)  # the edit is to what the file was, whatever has come in since
    document.peer_id = int(edit := _mark(base + text), 16)
    if text:
        document.get_text("text").update_by_line(text)
    documents.set_fields(document, {"kept": text and edit})
    if len(snapshot := documents.encoded(document)) > MAX_ENTRY_BYTES - 2:
        return book.alerts.add("warning", f"The workflow {name} does not sync", "With its history it is over 1 MB.")
    book.write("workflows", [("workflow", key, snapshot)])
    documents.save(book, key, documents.merged(book, key, snapshot))
    _leave(book, name, Left(key, _mark(text), snapshot))


def _documents(book: Logbook) -> Iterator[tuple[str, LoroDoc]]:
    keys = (key for (key,) in book.rows("SELECT key FROM documents WHERE key LIKE '%@%' ORDER BY key"))
    return ((key, documents.load(book, key)) for key in keys if KEY.fullmatch(key))


def _write_files(book: Logbook) -> None:
    """Of two documents with one name, neither is lost: the second gets its mark in its name."""
    wanted, files = dict[str, tuple[str, Left]](), _left(book)
    for key, document in _documents(book):
        if documents.fields_of(document).get("kept") and (text := document.get_text("text").to_string()):
            name, _, mark = key.rpartition("@")
            if name.casefold() in map(str.casefold, wanted):
                name = f"{Path(name).stem[:80]}-{mark[:6]}{Path(name).suffix}"
            text = text.removesuffix("\n") + "\n"
            wanted[name] = text, Left(key, _mark(text), documents.encoded(document))
    for name in wanted.keys() | files.keys():
        (text, left), was, path = wanted.get(name, ("", Left())), files.get(name, Left()), book.home / WORKFLOWS / name
        with _on_its_own(book, name):
            if left != was and _mark(_text(path)) in (was.mark, left.mark):  # or else it was edited just now
                book.keep("writing", [name, [*left]])
                path.parent.mkdir(exist_ok=True)
                write_whole(path, text[:-1].encode("latin-1")) if text else path.unlink(missing_ok=True)
                _leave(book, name, left)
