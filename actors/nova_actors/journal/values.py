"""Turns values into JSON for the journal, and back."""

import base64
import dataclasses
import datetime
import decimal
import enum
import hashlib
import json
import math
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

from nova_actors.journal import columnar
from nova_actors.journal.blobs import Blobs, MemoryBlobs
from nova_actors.journal.records import TAG, Json, to_json

INLINE_BYTES = 64 * 1024
COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
WRITTEN_AS_TEXT: dict[type, Callable[[str], Any]] = {
    float: float,
    complex: complex,
    decimal.Decimal: decimal.Decimal,
    uuid.UUID: uuid.UUID,
    pathlib.PosixPath: pathlib.PosixPath,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
}
READERS = {kind.__name__: read for kind, read in WRITTEN_AS_TEXT.items()}


class Unstorable(ValueError):
    pass


class Values:
    """Classes are never named in the journal. A declared type rebuilds them from plain data."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs

    def set_aside(self, stored: Json) -> Json:
        """A reference to the value if it is large, so that it is stored once however many records hold it."""
        if type(stored) in (list, dict) and len(text := to_json(stored)) > INLINE_BYTES:
            return {TAG: "json", "of": self.blobs.put(text.encode())}
        return stored

    def encode(self, value: Any) -> Json:
        kind = type(value)
        if kind is str:
            if len(value) <= INLINE_BYTES and (value.isascii() or _is_text(value)):
                return value
            return {TAG: "str", "of": self.encode(value.encode(errors="surrogatepass"))}
        if value is None or kind is bool or kind is int or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            if TAG not in value and all(type(key) is str and _is_text(key) for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {TAG: "dict", "of": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if hasattr(kind, "__pydantic_root_model__"):
            return self.encode(dict(value)["root"] if value.__pydantic_root_model__ else dict(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self.encode({f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init})
        if isinstance(value, enum.Enum):
            return self.encode(value.value)
        return self._encode_tagged(value)

    def _encode_tagged(self, value: Any) -> Json:
        kind = type(value)
        if isinstance(value, tuple):
            return {TAG: "tuple", "of": [self.encode(item) for item in value]}
        if kind in (set, frozenset):
            return {TAG: kind.__name__, "of": sorted((self.encode(item) for item in value), key=repr)}
        if kind is bytes and len(value) > INLINE_BYTES:
            return {TAG: "blob", "of": self.blobs.put(value)}
        if kind is bytes:
            return {TAG: "bytes", "of": base64.b64encode(value).decode()}
        if kind is datetime.datetime:
            return {
                TAG: "datetime",
                "of": [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold],
            }
        if kind is datetime.timedelta:
            return {TAG: "timedelta", "of": [value.days, value.seconds, value.microseconds]}
        if kind in WRITTEN_AS_TEXT:
            return {TAG: kind.__name__, "of": str(value)}
        if columnar.is_columnar(value):
            try:
                content, layout = columnar.to_file(value)
            except ValueError as error:
                raise Unstorable(error) from None
            if layout and layout["shape"] is None:  # one number needs no file
                return {TAG: "columnar", "of": [self.encode(bytes(content)), layout]}
            return {TAG: "columnar", "of": [{TAG: "blob", "of": self.blobs.put(content)}, layout]}
        raise Unstorable(f"a {kind.__name__} cannot be journaled. Use plain data, a dataclass or a pydantic model")

    def decode(self, stored: Json) -> Any:
        """Always a fresh copy, so that nothing a step does to it can change the run."""
        if type(stored) is list:
            return [self.decode(item) if type(item) in (list, dict) else item for item in stored]
        if type(stored) is not dict:
            return stored
        if TAG not in stored:
            return {key: self.decode(item) if type(item) in (list, dict) else item for key, item in stored.items()}
        content = self.decode(stored["of"])
        match stored[TAG]:
            case "str":
                return content.decode(errors="surrogatepass")
            case "dict":
                return dict(content)
            case "bytes":
                return base64.b64decode(content)
            case "blob":
                return self.blobs.get(content)
            case "json":
                return self.decode(json.loads(self.blobs.get(content)))
            case "columnar":
                return columnar.from_file(*content)
            case "datetime":
                moment = datetime.datetime.fromisoformat(content[0]).replace(fold=content[2])
                return moment.replace(tzinfo=zoneinfo.ZoneInfo(content[1])) if content[1] else moment
            case "timedelta":
                return datetime.timedelta(*content)
            case tag:
                return (COLLECTIONS.get(tag) or READERS[tag])(content)


def _is_text(value: str) -> bool:
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


def digest(*parts: Any) -> str:
    """A hash that is the same in every process. An object that is not data, such as a client, counts by its type."""
    return hashlib.sha256(to_json(Hashing(MemoryBlobs()).encode(list(parts))).encode()).hexdigest()[:24]


class Hashing(Values):
    def encode(self, value: Any) -> Json:
        try:
            return super().encode(value)
        except Unstorable:
            return type(value).__name__


def mark(stored: Json) -> str:
    """Enough to tell whether a field still holds what it did."""
    return digest(stored)[:10]
