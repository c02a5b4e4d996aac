"""How a browser gets in: by a link that works once, for a key that lasts as long as the server."""

import contextlib
import hmac
import json
import os
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from nova_actors.journal.disk import write_whole

FOLDER = "servers-1"
LINK_SECONDS = 600


@dataclass(frozen=True)
class Sign:
    """What a running server leaves for the user's other commands. With it they make links, and send no token."""

    url: str
    folders: list[str]
    secret: str = field(default_factory=secrets.token_hex)
    pid: int = field(default_factory=os.getpid)
    born: float = field(default_factory=lambda: psutil.Process().create_time())

    @property
    def key(self) -> str:
        return self.signed("key")

    def signed(self, text: str) -> str:
        return hmac.new(self.secret.encode(), text.encode(errors="replace"), "sha256").hexdigest()[:32]

    def link(self) -> str:
        ticket = f"{int(time.time()) + LINK_SECONDS}-{secrets.token_hex(6)}"
        return f"{self.url}/#/enter/{ticket}-{self.signed(ticket)}"

    @contextlib.contextmanager
    def posted(self, home: Path) -> Iterator[None]:
        (home / FOLDER).mkdir(exist_ok=True)
        write_whole(path := home / FOLDER / f"{self.pid}.json", json.dumps(asdict(self)).encode())
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def running(home: Path) -> Iterator[Sign]:
    for path in sorted((home / FOLDER).glob("*.json")):
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            sign = Sign(**json.loads(path.read_bytes()))
            process = psutil.Process(sign.pid)
            if abs(process.create_time() - sign.born) < 2 and process.status() != "zombie":  # the clock may be set
                yield sign


class Tickets:
    def __init__(self, sign: Sign) -> None:
        self._sign, self._used = sign, set[str]()

    def redeem(self, code: str) -> str | None:
        ticket, _, signature = code.rpartition("-")
        if not hmac.compare_digest(signature.encode(errors="replace"), self._sign.signed(ticket).encode()):
            return None
        if ticket in self._used or int(ticket.partition("-")[0]) < time.time():
            return None
        self._used.add(ticket)
        return self._sign.key
