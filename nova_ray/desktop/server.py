"""The `nova studio` behind the window."""

import collections
import re
import subprocess
import sys
import threading
from pathlib import Path

from nova_actors.journal.home import home_folder
from nova_ray.serve import links

STOP_SECONDS = 30
LINK = re.compile(r"Open the studio: ((https?://[^/]+)/\S*)")


class Server:
    """If one already serves the folder, the command only gives a link to it, and `stop` leaves it be."""

    def __init__(self, folder: Path, port: int | None) -> None:
        self.origin = self.link = ""
        """The link works once."""
        self.answered = threading.Event()
        """Set when there is a link, or will be none."""
        self._said = collections.deque[str](maxlen=12)
        words = ["studio", "--no-open", "--folder", str(folder), *(["--port", str(port)] if port else [])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nova_ray.cli.tether", *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that Ctrl-C reaches the window alone, which then stops this
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if found := LINK.match(line):
                    self.link, self.origin = found.groups()
                    self.answered.set()
                elif not self.link or line.startswith("nova: "):
                    self._said.append(line)
        self.answered.set()

    @property
    def key(self) -> str | None:
        """What the API takes for a token, for as long as the server is up."""
        return next((sign.key for sign in links.running(home_folder()) if sign.url == self.origin), None)

    @property
    def is_ours(self) -> bool:
        return self._process.poll() is None

    @property
    def last_words(self) -> str:
        return "".join(self._said.copy()).strip().removeprefix("nova: ")

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()  # its keeper then ends Ray, and the journal survives this
            self._process.wait()
