"""The names that each file of a snapshot defines. A file is parsed once, and again only when it has changed."""

import contextlib
import json
import sqlite3
import weakref
import zipfile
from collections.abc import Iterator

from filelock import FileLock

from nova_actors.errors import UsageError
from nova_ray.codemap import syntax
from nova_sandbox.folders import cache_folder

FILE = "names-1.db"  # a cache, so another format is simply another file
FEW_BYTES = 100_000  # quicker to parse than to look up

_known: weakref.WeakKeyDictionary[zipfile.ZipFile, dict[str, list[str]]] = weakref.WeakKeyDictionary()


def defined_in(archive: zipfile.ZipFile) -> dict[str, list[str]]:
    if archive not in _known:
        entries = [entry for entry in archive.infolist() if syntax.is_source(entry.filename)]
        keys = {entry.filename: f"{entry.CRC:x} {entry.file_size} {entry.filename}" for entry in entries}
        with _cache(sum(entry.file_size for entry in entries) > FEW_BYTES) as database:
            query = "SELECT file, names FROM json_each(?) JOIN defined ON file = value"
            found = dict(database.execute(query, [json.dumps(list(keys.values()))]))
            new = {
                key: " ".join(syntax.names(path, archive.read(path))) for path, key in keys.items() if key not in found
            }
            database.executemany("INSERT INTO defined VALUES (?, ?)", new.items())
        found |= new
        _known[archive] = {path: found[key].split() for path, key in keys.items()}
    return _known[archive]


@contextlib.contextmanager
def _cache(on_disk: bool) -> Iterator[sqlite3.Connection]:
    """One process at a time, so that the second finds what the first has parsed."""
    path = cache_folder() / "maps" / FILE
    with contextlib.ExitStack() as stack:
        if on_disk:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        database = stack.enter_context(contextlib.closing(sqlite3.connect(path if on_disk else ":memory:")))
        try:
            with database:
                database.execute("CREATE TABLE IF NOT EXISTS defined (file TEXT PRIMARY KEY, names TEXT)")
                yield database
        except sqlite3.DatabaseError as error:
            raise UsageError(f"The cache {path} cannot be used: {error}. Delete it.") from None
