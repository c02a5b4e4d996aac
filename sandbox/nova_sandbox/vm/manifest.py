"""Nothing boots unless the manifest beside it lists it, and this user's key signed that manifest."""

import errno
import functools
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from nova_sandbox.jobs import SandboxError

NAME = "manifest.json"
VERSION = 1
BLOCK = 256 * 1024


class Unsigned(SandboxError):
    """A file is not what a valid manifest says that it is."""


def key_path() -> Path:
    """Apart from the cache, so that whoever can replace an image cannot also sign it."""
    return platformdirs.user_data_path("nova-ray") / "vm-signing-v1.key"


def sign(files: Iterable[Path]) -> None:
    """Add each file to the manifest of its folder."""
    key_path().parent.mkdir(parents=True, exist_ok=True)
    with FileLock(key_path().with_suffix(".lock")):
        if not key_path().exists():
            key_path().touch(0o600)
            key_path().write_bytes(Ed25519PrivateKey.generate().private_bytes_raw())
        for file in files:
            try:
                listed = _listed(file.parent)
            except Unsigned:
                listed = {}
            body = {"version": VERSION, "files": listed | {file.name: _digest(file)}}
            signature = _key().sign(json.dumps(body, sort_keys=True).encode()).hex()
            (file.parent / NAME).write_text(json.dumps(body | {"signature": signature}, indent=2))


def verify(file: Path) -> str:
    """The file's digest. It is read again whenever it may have changed."""
    try:
        status = file.stat()
        if not file.is_file():
            raise Unsigned(f"{file} is not a file.")
        return _verified(file, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError as error:
        raise Unsigned(f"Cannot read {file}: {error.strerror}.") from None


@functools.lru_cache(maxsize=64)
def _verified(file: Path, _stamp: tuple[int, int, int]) -> str:
    if not (digest := _listed(file.parent).get(file.name)) or digest != _digest(file):
        raise Unsigned(f"{file} does not match its signed manifest.")
    return digest


def _listed(folder: Path) -> dict[str, str]:
    try:
        body = json.loads((folder / NAME).read_bytes())
        signature = bytes.fromhex(body.pop("signature"))
        _key().public_key().verify(signature, json.dumps(body, sort_keys=True).encode())
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, InvalidSignature):
        raise Unsigned(f"{folder} has no manifest that your key signed.") from None
    if body["version"] != VERSION:
        raise Unsigned(f"The manifest in {folder} is from another version of nova-ray.")
    return dict(body["files"])


def _key() -> Ed25519PrivateKey:
    try:
        return Ed25519PrivateKey.from_private_bytes(key_path().read_bytes())
    except ValueError:
        raise SandboxError(f"The key {key_path()} is damaged. Delete it, then run `nova vm image`.") from None


def _digest(path: Path) -> str:
    """SHA-256 of the size and of each block that is not all zeros, since a guest's memory is mostly holes."""
    with path.open("rb", 0) as file:
        digest, start = hashlib.sha256(path.stat().st_size.to_bytes(8)), 0
        while True:
            try:
                start = file.seek(start, os.SEEK_DATA) // BLOCK * BLOCK
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return digest.hexdigest()
            if (block := os.pread(file.fileno(), BLOCK, start)) != bytes(len(block)):
                digest.update(start.to_bytes(8) + block)
            start += BLOCK
