"""The signed heads of finished runs, in one chained list. A hash chain alone cannot show that its end was cut off."""

import fcntl
import hashlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nova_actors.journal.disk import sync
from nova_cluster.local import token_in

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

FILE, KEY = "seals-1.jsonl", "signing-key"
LINE_BYTES = 4096


class Seal(NamedTuple):
    run: str
    records: int
    """None are left of a run that was pruned."""
    chain: str


def _key(home: Path) -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    path = Path(os.environ.get("NOVA_SIGNING_KEY") or home / KEY).expanduser()
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(token_in(path).encode()).digest())


def _mark(line: bytes) -> str:
    return hashlib.sha256(line.strip()).hexdigest()[:32]


def add(home: Path, seal: Seal) -> None:
    with (home / FILE).open("ab+", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(start := max(file.seek(0, os.SEEK_END) - LINE_BYTES, 0))
        whole, newline, _ = file.read().rpartition(b"\n")
        file.truncate(start + len(whole + newline))  # a line that a crash tore
        content = [*seal, _mark(whole.rpartition(b"\n")[2])]
        line = json.dumps([*content, _key(home).sign(json.dumps(content).encode()).hex()]).encode() + b"\n"
        while line:  # on a full disk a write is cut short, and only the next one fails
            line = line[file.write(line) :]
        sync(file.fileno())


def read(home: Path) -> tuple[dict[str, list[Seal]], list[str], list[str]]:
    """The seals of each run that is kept, the mark of each line, and what is wrong with the list."""
    from cryptography.exceptions import InvalidSignature

    found, marks, problems = dict[str, list[Seal]](), list[str](), list[str]()
    lines = (home / FILE).read_bytes().split(b"\n")[:-1] if (home / FILE).exists() else []
    key = _key(home).public_key() if lines else None
    for number, line in enumerate(lines, 1):
        try:
            *content, signature = json.loads(line)
            assert key
            key.verify(bytes.fromhex(signature), json.dumps(content).encode())
        except (InvalidSignature, TypeError, ValueError):
            problems.append(f"Line {number} of {home / FILE} is not signed with this store's key.")
        else:
            if content[3] != (marks[-1] if marks else _mark(b"")):
                problems.append(f"Lines are missing or out of order before line {number} of {home / FILE}.")
            found.setdefault((seal := Seal(*content[:3])).run, []).append(seal)
            if not seal.records:
                del found[seal.run]
        marks.append(_mark(line))
    return found, marks, problems
