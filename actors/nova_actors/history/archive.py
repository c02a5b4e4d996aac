"""A finished run as one zip file, with the stored values that it uses, on any file system that Arrow knows."""

import collections
import contextlib
import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.history.upkeep import DIGEST, blobs_of
from nova_actors.journal import journal, seals
from nova_actors.journal.disk import sync_folder, write_whole
from nova_actors.journal.progress import FINAL
from nova_actors.journal.store import Store

SUFFIX = ".nova.zip"
COMMENT = b"nova-ray run, format 1"


def archive(store: Store, run_id: str, location: str) -> str:
    """Returns the file's address, once it has been read back and found whole."""
    if store.inspect(run_id).status not in FINAL:
        raise UsageError(f"Run {run_id} has not finished. Resume or cancel it first.")
    with tempfile.TemporaryFile() as packed, _opened(location) as (system, folder):
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
            file.comment = COMMENT
            for _, segment in journal.segments(store.folder(run_id)):
                file.write(segment.path, f"runs/{run_id}/{segment.path.name}")
            for digest in sorted(blobs_of(store, run_id)):
                if (store.blobs.folder / digest).exists():
                    file.writestr(f"blobs/{digest}", store.blobs.get(digest))
        path = f"{folder.rstrip('/')}/{run_id}{SUFFIX}"
        system.create_dir(folder)
        packed.seek(0)
        with system.open_output_stream(draft := f"{path}.draft", compression=None) as target:
            shutil.copyfileobj(packed, target)
        packed.seek(0)
        with system.open_input_stream(draft, compression=None) as written:
            if _hash(written) != _hash(packed):
                raise UsageError(
                    f"{location} did not store the run as it was sent. Try again, or choose another place."
                )
        system.move(draft, path)
    return f"{location.rstrip('/')}/{run_id}{SUFFIX}"


def restore(store: Store, location: str) -> str:
    """The run appears whole or not at all. Returns its id."""
    store.create()
    with _opened(location) as (system, path), system.open_input_file(path) as source:
        try:
            return _unpack(store, zipfile.ZipFile(source))
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError) as error:
            raise JournalDamaged(f"{location} is not a whole archive of a run: {error}.") from None


def _unpack(store: Store, file: zipfile.ZipFile) -> str:
    if file.comment != COMMENT:
        raise ValueError("it is another kind of file, or a newer nova-ray wrote it")
    [run_id] = {name.split("/")[1] for name in file.namelist() if name.startswith("runs/")}
    if (folder := store.folder(run_id)).exists():
        raise UsageError(f"There is already a run {run_id!r}. To replace it, prune it first.")
    with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
        (draft := Path(scratch, "run")).mkdir(mode=0o700)
        for name in file.namelist():
            if DIGEST.fullmatch(base := name.rpartition("/")[2]):
                store.blobs.put(file.read(name))
            elif base.endswith(".arrows"):
                write_whole(draft / base, file.read(name))
        [(count, last)] = collections.deque(enumerate(journal.read(draft), 1), maxlen=1)  # which checks the chain
        seals.add(store.home, seals.Seal(run_id, count, last.chain.hex()))
        draft.rename(folder)
    sync_folder(folder.parent)
    return run_id


@contextlib.contextmanager
def _opened(location: str) -> Iterator[tuple[Any, str]]:
    import pyarrow.fs

    try:
        yield pyarrow.fs.FileSystem.from_uri(location if "://" in location else Path(location).expanduser().absolute())
    except (OSError, pyarrow.ArrowException) as error:
        raise UsageError(f"Cannot use {location}: {str(error).rstrip('.')}.") from None


def _hash(file: IO[bytes]) -> bytes:
    digest = hashlib.sha256()
    while block := file.read(1024**2):
        digest.update(block)
    return digest.digest()
