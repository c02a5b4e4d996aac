"""Keeps a server up for the open project, and tells the window what to show. It has a thread of its own."""

import contextlib
import threading
import traceback
from pathlib import Path
from typing import Protocol

import httpx

from nova_ray.desktop import recent
from nova_ray.desktop.runs import Status, Watch, label
from nova_ray.desktop.server import Server

LOOK_SECONDS = 2
AGAIN = "To try again, choose it under Project > Open Recent."


class Screen(Protocol):
    def tell(self, heading: str, details: str = "") -> None: ...
    def enter(self, origin: str, link: str) -> None: ...
    def show_status(self, project: Path, status: Status) -> None: ...
    def notify(self, title: str, body: str) -> None: ...


class Host:
    def __init__(self, screen: Screen, port: int | None) -> None:
        self._screen, self._port = screen, port
        self._project: Path | None = None
        self._thread: threading.Thread | None = None
        self._leaving = threading.Event()

    def open(self, project: Path) -> None:
        """Returns at once. The project that was open is closed first, since both want the port."""
        if project == self._project and self._thread and self._thread.is_alive():
            return
        self._leaving.set()
        self._project, self._leaving = project, threading.Event()
        recent.remember(project)
        self._screen.tell(f"Opening {project.name}", str(project))
        self._screen.show_status(project, Status())
        self._thread = threading.Thread(target=self._keep, args=[project, self._leaving, self._thread])
        self._thread.start()

    def close(self) -> None:
        self._leaving.set()
        if self._thread:
            self._thread.join()

    def _keep(self, project: Path, leaving: threading.Event, previous: threading.Thread | None) -> None:
        if previous:
            previous.join()
        try:
            reason = self._serve(project, leaving)
        except Exception as error:  # a window from a launcher has no terminal to show it in
            traceback.print_exc()
            reason = str(error)
        if not leaving.is_set():
            self._screen.show_status(project, Status())
            self._screen.tell(f"The server of {project.name} has stopped", f"{reason}\n\n{AGAIN}".strip())

    def _serve(self, project: Path, leaving: threading.Event) -> str:
        """Until the project is left, or else why its server stopped."""
        server = Server(project, self._port)
        try:
            while not (server.answered.wait(0.1) or leaving.is_set()):
                pass
            if server.link and not leaving.is_set():
                self._screen.enter(server.origin, server.link)
                self._follow(project, server, leaving)
        finally:
            server.stop()
        return server.last_words

    def _follow(self, project: Path, server: Server, leaving: threading.Event) -> None:
        key, status = server.key, Status()
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=server.origin, headers=headers, trust_env=False, timeout=10) as http:
            watch = Watch(http)
            while key and key == server.key and not leaving.is_set():
                with contextlib.suppress(httpx.HTTPError):  # it is busy, and the next look catches up
                    now, stopped = watch.look()
                    if now != status and not leaving.is_set():
                        self._screen.show_status(project, status := now)
                    for run in stopped:
                        # The request is the title, since a body is read as markup.
                        self._screen.notify(run.title, run.news)
                leaving.wait(LOOK_SECONDS)
        if leaving.is_set() and status.going and server.is_ours:
            self._screen.notify(label(f"Closed {project.name}"), "Its runs go on when you open it again.")
