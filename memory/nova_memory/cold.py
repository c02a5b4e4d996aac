"""The archive: Parquet files of text and vectors. SQLite says which memory is in which file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nova_memory.errors import MemoryStoreError

ROWS_PER_GROUP = 2048


def write(path: Path, rows: list[tuple[int, str, bytes | None]]) -> None:
    """The file appears whole or not at all."""
    import pyarrow as pa
    import pyarrow.parquet

    schema = pa.schema({"n": pa.int64(), "text": pa.large_string(), "code": pa.binary()}, {"nova.format": "1"})
    table = pa.table([list(column) for column in zip(*rows, strict=True)], schema=schema)
    with (draft := path.with_suffix(".draft")).open("wb") as file:
        pyarrow.parquet.write_table(table, file, ROWS_PER_GROUP, compression="zstd", write_page_checksum=True)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read(path: Path, columns: list[str], numbers: list[int] | None) -> Iterator[Any]:
    """Each row's number and these columns, for some memories or all."""
    import pyarrow as pa
    import pyarrow.parquet

    try:
        wanted = None if numbers is None else [("n", "in", numbers)]
        table = pyarrow.parquet.read_table(
            path, columns=["n", *columns], filters=wanted, page_checksum_verification=True
        )
    except (OSError, pa.ArrowException):
        raise MemoryStoreError(f"The archive {path} is missing or damaged. Restore it from a backup.") from None
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def texts(folder: Path, files: dict[int, str]) -> dict[int, str]:
    """The texts of these memories, given each one's file."""
    found: dict[int, str] = {}
    for name in set(files.values()):
        found.update(read(folder / name, ["text"], [n for n, file in files.items() if file == name]))
    return found
