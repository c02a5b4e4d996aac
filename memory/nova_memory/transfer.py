"""Files of memories: our own JSON Lines, and the JSON, CSV and text that people bring."""

import csv
import io
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nova_memory import dates
from nova_memory.entries import ID, MAX_CHARS, Entry, checked
from nova_memory.errors import MemoryStoreError

HEADER, FORMAT = "nova.memory", 1
MAX_BYTES = 2 * 1024**3
ADDED_BY_STORE = {"scope", "until", "stale", "archived", "score"}
SYNONYMS = {
    **dict.fromkeys(("memory", "content", "message", "note"), "text"),
    **dict.fromkeys(("role", "author"), "speaker"),
    **dict.fromkeys(("date", "time", "timestamp", "created_at"), "at"),
}
Row = tuple[str, dict[str, Any]]


def write(path: Path, entries: Iterable[Entry]) -> int:
    count = 0
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                print(json.dumps({HEADER: FORMAT}), file=file)
                for entry in entries:
                    fields = entry.model_dump(mode="json", exclude=ADDED_BY_STORE, exclude_defaults=True)
                    print(json.dumps(fields | {"kind": entry.kind}, ensure_ascii=False), file=file)
                    count += 1
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise MemoryStoreError(f"Cannot write {path}: {error.strerror}.") from None
    return count


def read(path: Path) -> Iterator[Entry]:
    readers = {".jsonl": _lines, ".ndjson": _lines, ".json": _document, ".csv": table, ".tsv": table}
    readers |= dict.fromkeys((".txt", ".md"), _notes)
    if not (reader := readers.get(path.suffix.lower())):
        raise MemoryStoreError(f"Cannot tell what {path} holds. Its name should end in one of {', '.join(readers)}.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is larger than 2 GiB. Split it")
        if "\0" in (text := path.read_text("utf-8-sig")):
            raise UnicodeError
        rows = [(place, _named(fields)) for place, fields in reader(text)]
    except UnicodeError:
        raise MemoryStoreError(f"Cannot read {path}: it is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise MemoryStoreError(f"Cannot read {path}: it is nested too deeply.") from None
    except (OSError, ValueError, csv.Error) as error:
        raise MemoryStoreError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    _settle_dates(path, rows)
    return (checked(fields, f"Nothing was imported. {path}, {place}") for place, fields in rows)


def _lines(text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            fields = json.loads(line) if line.strip() else None
        except ValueError:
            raise ValueError(f"line {number} is not JSON") from None
        if isinstance(fields, dict) and HEADER in fields:
            if fields[HEADER] != FORMAT:
                raise ValueError("a newer nova-ray wrote it. Upgrade to read it")
        elif fields is not None:
            yield f"line {number}", fields if isinstance(fields, dict) else {"text": fields}


def _document(text: str) -> Iterator[Row]:
    if text.startswith(f'{{"{HEADER}"'):
        yield from _lines(text)
        return
    items = json.loads(text)
    lists = [value for value in items.values() if isinstance(value, list)] if isinstance(items, dict) else [items]
    if len(lists) != 1 or not isinstance(lists[0], list):
        raise ValueError("it should hold one list of memories")
    for number, fields in enumerate(lists[0], 1):
        yield f"item {number}", fields if isinstance(fields, dict) else {"text": fields}


def table(text: str, column: str = "text") -> Iterator[Row]:
    """The header is the first row that has the column. That also tells the separator."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARS))
    headers = [
        (len(row), -number, separator)
        for separator in ",;\t|"
        for number, row in enumerate(
            itertools.islice(csv.reader(io.StringIO(text[:20_000]), delimiter=separator), 20), 1
        )
        if column in map(_column, row)
    ]
    if not headers:
        raise ValueError(f"no column is headed {column!r}")
    first = max(number for _, number, _ in headers)
    rows = csv.reader(io.StringIO(text), delimiter=max(h for h in headers if h[1] == first)[2], strict=True)
    header = [name.strip() for name in next(itertools.islice(rows, -first - 1, None))]
    for number, row in enumerate(rows, 1 - first):
        if row == ["```"]:  # pasted from a chat
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            raise ValueError(f"row {number} has more cells than the header. Put quotes around text with separators")
        if fields := {name: cell.strip() for name, cell in zip(header, row, strict=False) if cell.strip()}:
            yield f"row {number}", fields


def _notes(text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(r"#+ |```|[-=*_\s]*$", line):
            yield f"line {number}", {"text": re.sub(r"^\s*([-*+]|\d+[.)])\s+", "", line)}


def _column(name: str) -> str:
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    return SYNONYMS.get(name, name)


def _named(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that a memory has, under our names. Another program's ids and other columns are left out."""
    named: dict[str, Any] = {}
    for name, value in fields.items():
        if (field := _column(name)) in Entry.model_fields and field not in ADDED_BY_STORE:
            if field == "at" and "at" in named and re.match(r"\d\d?:", str(value)):
                value = f"{named['at']} {value}"  # a date column, and then a time column
            elif field in named and name.strip().lower() != field:
                continue
            named[field] = value
    if not ID.fullmatch(str(named.get("id"))):
        named.pop("id", None)
    for field in (field for field in ("kind", "importance", "entities") if isinstance(named.get(field), str)):
        text = named[field]
        named[field] = re.split(r"\s*[,;]\s*", text) if field == "entities" else text.lower().replace(",", ".")
    return named


def _settle_dates(path: Path, rows: list[Row]) -> None:
    """One date that can only be read day first, or month first, settles all the others."""
    readings, orders = {}, set()
    for place, fields in rows:
        if isinstance(at := fields.get("at"), str) and at not in readings and not re.fullmatch(r"\d{9,}(\.\d+)?", at):
            try:
                readings[at] = dates.readings(at.strip())
            except (ValueError, OverflowError):
                raise MemoryStoreError(f"{path}, {place}: {at!r} is not a date. Write it as 2026-03-31.") from None
            if pair := re.match(r"\s*(\d\d?)[/.-](\d\d?)[/.-]", at):
                orders |= {order for order, day in zip((-1, 0), pair.groups(), strict=True) if int(day) > 12}
    for place, fields in rows:
        if isinstance(at := fields.get("at"), str) and at in readings:
            if len(readings[at]) > 1 and len(orders) != 1:
                raise MemoryStoreError(
                    f"{path}, {place}: {at!r} can be read day first or month first. Write dates as 2026-03-31."
                )
            fields["at"] = readings[at][min(orders, default=0)]
