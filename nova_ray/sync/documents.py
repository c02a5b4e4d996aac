"""Loro documents. An entry carries a whole one, so entries merge in any order, and erasing one leaves no gap."""

import base64

from loro import ExportMode, LoroDoc

from nova_ray.sync.logbook import Logbook


def load(book: Logbook, key: str) -> LoroDoc:
    document = LoroDoc()
    for (snapshot,) in book.rows("SELECT snapshot FROM documents WHERE key=?", key):
        document.import_(snapshot)
    return document


def save(book: Logbook, key: str, document: LoroDoc) -> None:
    book.rows("REPLACE INTO documents VALUES (?, ?)", key, document.export(ExportMode.Snapshot()))


def encoded(document: LoroDoc) -> str:
    return base64.b64encode(document.export(ExportMode.Snapshot())).decode()


def merged(book: Logbook, key: str, snapshot: str) -> LoroDoc:
    """Raises ValueError."""
    return decoded(snapshot, load(book, key))


def decoded(snapshot: str, into: LoroDoc | None = None) -> LoroDoc:
    document = LoroDoc() if into is None else into
    try:
        document.import_(base64.b64decode(snapshot))
    except BaseException as error:  # which is what loro raises
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise ValueError(error) from None
    return document


def set_fields(document: LoroDoc, fields: dict[str, str]) -> None:
    """Each field merges on its own, and one that holds its value already is not touched."""
    for name, value in fields.items():
        document.get_map("fields").insert(name, value)


def fields_of(document: LoroDoc) -> dict[str, str]:
    found = document.get_map("fields").get_deep_value()
    if not (isinstance(found, dict) and all(isinstance(value, str) for value in found.values())):
        raise ValueError("its fields are not texts")
    return {name: str(value) for name, value in found.items()}
