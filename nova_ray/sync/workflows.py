"""Keeps the saved workflow files in step with the logs. Each is a Loro text, so edits to different lines merge."""

import hashlib
import json
import re
import secrets
from pathlib import Path

from loro import LoroDoc

from nova_actors.journal.disk import write_whole
from nova_ray.sync import WORKFLOWS, documents
from nova_ray.sync.log import MAX_ENTRY_BYTES
from nova_ray.sync.logbook import Logbook

NAME = re.compile(r"\w[\w .-]{0,99}\.(ya?ml|json)", re.IGNORECASE)  # no Python, which would run outside the sandbox
KEY = re.compile(rf"(?P<name>{NAME.pattern})@(?P<mark>[0-9a-f]{{14}})", re.IGNORECASE)


def stamp(home: Path) -> list[tuple[str, int, int]]:
    return [(path.name, (status := path.stat()).st_mtime_ns, status.st_size) for path in _files(home)]


def _files(home: Path) -> list[Path]:
    return sorted(path for path in (home / WORKFLOWS).glob("*") if NAME.fullmatch(path.name) and path.is_file())


def _text(path: Path) -> str | None:
    """Bytes as characters, so that any encoding comes out as it went in."""
    return path.read_bytes().decode("latin-1") if path.is_file() else None


def _mark(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(text.encode()).hexdigest()[:14]


def settle(book: Logbook) -> None:
    _publish(book)
    for log in book.readable("workflows"):
        while (found := book.unread(log, book.fact(cursor := f"read {log.folder.name}")))[0]:
            _publish(book)
            for row in found[0]:
                with book.decoding(log, row):
                    if not KEY.fullmatch(row.key):
                        raise ValueError
                    document = documents.merged(book, row.key, str(json.loads(row.data)))
                    documents.fields_of(document), document.get_text("text").to_string().encode("latin-1")
                    documents.save(book, row.key, document)
            book.keep(cursor, [*found[1]])
    _write_files(book)


def _publish(book: Logbook) -> None:
    """`files` has, for each file as it was last left: its document, its mark, and the document as it then stood."""
    files = book.fact("files", {})
    for name in {path.name for path in _files(book.home)} | files.keys():
        key, mark, snapshot = files.get(name, (None, "", ""))
        if _mark(text := _text(book.home / WORKFLOWS / name)) == mark:
            continue
        document = LoroDoc()
        if key:  # the edit is to what the file was, whatever has come in since
            document = documents.decoded(snapshot)
        else:  # two devices that save the same file make the same document
            key, document.peer_id = f"{name}@{_mark(text)}", int(_mark(text), 16)
            document.get_text("text").insert(0, text or "")
            document = documents.merged(book, key, documents.encoded(document))
        document.get_text("text").update_by_line(text or document.get_text("text").to_string())
        documents.set_fields(document, {"kept": "" if text is None else secrets.token_hex(4)})
        if len(snapshot := documents.encoded(document)) > MAX_ENTRY_BYTES - 2:
            book.alerts.add("warning", f"The workflow {name} with its history is larger than 1 MB, and does not sync")
            continue
        book.write("workflows", [("workflow", key, snapshot)])
        documents.save(book, key, documents.merged(book, key, snapshot))
        files = {other: files[other] for other in files if other != name} | (
            {} if text is None else {name: [key, _mark(text), snapshot]}
        )
        book.keep("files", files)


def _write_files(book: Logbook) -> None:
    """Of two documents with one name, neither is lost: the second gets its mark in its name."""
    wanted, files, folder = dict[str, tuple[str, LoroDoc]](), book.fact("files", {}), book.home / WORKFLOWS
    for (key,) in book.rows("SELECT key FROM documents WHERE key LIKE '%@%' ORDER BY key"):
        if (parts := KEY.fullmatch(key)) and documents.fields_of(document := documents.load(book, key)).get("kept"):
            path = Path(parts["name"])
            is_taken = path.name.casefold() in map(str.casefold, wanted)
            wanted[f"{path.stem[:80]}-{parts['mark'][:6]}{path.suffix}" if is_taken else path.name] = key, document
    for name in wanted.keys() | files.keys():
        text = wanted[name][1].get_text("text").to_string() if name in wanted else None
        now = _mark(_text(folder / name))
        if now not in (files.get(name, (None, ""))[1], _mark(text)):
            continue  # edited just now
        if text is None:
            (folder / name).unlink(missing_ok=True)
            del files[name]
        else:
            if now != _mark(text):
                folder.mkdir(exist_ok=True)
                write_whole(folder / name, text.encode("latin-1"))
            files[name] = [wanted[name][0], _mark(text), documents.encoded(wanted[name][1])]
        book.keep("files", files)
