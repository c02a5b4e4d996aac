"""Shows what a local Ray's workers print. Ray's own forwarding lags, and loses the last lines at exit."""

import contextlib
import re
import sys
import threading
from pathlib import Path

RAY_MARKERS = re.compile(rb"(?m)^:(job_id|actor_name|task_name|task_attempt_\w+|info_message):.*\n")


class Echo:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._read: dict[Path, int] = {}
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def drain(self) -> None:
        if not self._thread.is_alive():
            return
        with self._lock:
            # Not by way of `session_latest`: each worker that starts removes that link, and makes it again.
            for path in self._folder.glob("session_[0-9]*/logs/worker-*"):
                # Ray removes a dead worker's files, and our own output may have been closed.
                with contextlib.suppress(OSError), path.open("rb") as file:
                    file.seek(self._read.get(path, 0))
                    text = RAY_MARKERS.sub(b"", file.read()).decode(errors="replace")
                    self._read[path] = file.tell()
                    if text:
                        print(text, end="", file=sys.stderr if path.suffix == ".err" else sys.stdout, flush=True)

    def stop(self) -> None:
        self.drain()
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _follow(self) -> None:
        while not self._stopped.wait(0.2):
            self.drain()
