"""The Tauri window. Its pages have no capability, so they can call nothing native."""

import contextlib
import json
import signal
import socket
import tempfile
import threading
import traceback
import webbrowser
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, urlencode

from pytauri import AppHandle, WebviewUrl
from pytauri.webview import WebviewWindow
from pytauri_plugins import dialog, notification
from pytauri_wheel.lib import builder_factory, context_factory

from nova_ray.desktop import ICON, NAME, TAURI, recent
from nova_ray.desktop.host import Host
from nova_ray.desktop.menus import Menus
from nova_ray.desktop.runs import Status, label

NOTICE = "tauri://localhost/notice.html"
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(project: Path | None, port: int | None) -> None:
    """Until the window is closed, and its server has stopped."""
    signalled, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())  # Python runs no handler while Tauri has the main thread
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    context = context_factory(TAURI, tauri_config="{}")
    app = builder_factory().build(context, invoke_handler=None)

    def quit_on_signal() -> None:
        signalled.recv(1)
        window.later(window.quit)

    with (
        tempfile.TemporaryDirectory(prefix="tray-", dir=recent.state_folder()) as icons,
        contextlib.closing(Window(app.handle(), port, Path(icons))) as window,
    ):
        threading.Thread(target=quit_on_signal, daemon=True).start()
        window.later(lambda: window.open_project(project) if project else window.choose_project())
        app.run_return()


class Window:
    def __init__(self, app: AppHandle, port: int | None, icons: Path) -> None:
        self._app, self._origin, self._is_closed = app, "", False
        self._host, self._menus = Host(self, port), Menus(app, self, icons)
        self._view = WebviewWindow(
            app,
            "studio",
            WebviewUrl.CustomProtocol(NOTICE),
            title=NAME,
            menu=self._menus.bar,
            inner_size=(1280, 840),
            min_inner_size=(480, 360),
            prevent_overflow=True,
            on_navigation=self._may_visit,
            initialization_script=(TAURI / "links.js").read_text(),
            data_directory=recent.state_folder() / "webview",
            disable_drag_drop_handler=True,  # or the page would get no drop events of its own
        )
        # Only now, or they would replace the page's `confirm` and `Notification` with calls that are refused.
        app.plugin(dialog.init())
        app.plugin(notification.init())
        app.on_menu_event(lambda _, item_id: _guarded(lambda: self._menus.chosen(item_id)))

    def later(self, action: Callable[[], object]) -> None:
        """On the main thread. Nothing waits for it, so no thread can hang on a window that has closed."""
        if not self._is_closed:
            with contextlib.suppress(RuntimeError):  # it closed just now
                self._app.run_on_main_thread(lambda: _guarded(action))

    def close(self) -> None:
        self._is_closed = True
        self._host.close()

    def _may_visit(self, url: str) -> bool:
        own = [NOTICE, *([f"{self._origin}/", f"blob:{self._origin}/"] if self._origin else [])]
        if url.startswith(tuple(own)):
            return True
        if url.startswith(("http://", "https://")):
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        return False

    # What the host asks for, from any thread.

    def tell(self, heading: str, details: str = "") -> None:
        words = urlencode({"heading": heading, "details": details}, errors="replace")
        self.later(lambda: self._view.navigate(f"{NOTICE}?{words}"))

    def enter(self, origin: str, link: str) -> None:
        self._origin = origin
        self.later(lambda: self._view.navigate(link))

    def show_status(self, project: Path, status: Status) -> None:
        counts = f" ({status})" if status != Status() else ""
        self.later(lambda: self._view.set_title(f"{label(project.name)}{counts} - {NAME}"))
        self.later(lambda: self._menus.show(status))

    def notify(self, title: str, body: str) -> None:
        _guarded(lambda: notification.NotificationExt.builder(self._app).show(title=title, body=body, icon=str(ICON)))

    # What the menus ask for, on the main thread.

    def choose_project(self) -> None:
        def picked(folder: Path | None) -> None:
            if folder:
                self.later(lambda: self.open_project(folder.resolve()))

        start = next((project.parent for project in recent.projects()), Path.home())
        dialog.DialogExt.file(self._app).pick_folder(
            picked, set_title="Open a project", set_directory=start, set_parent=self._view
        )

    def open_project(self, project: Path) -> None:
        self._host.open(project)

    def show_run(self, run_id: str) -> None:
        self._view.eval(f"location.hash = {json.dumps(f'#/runs/{quote(run_id)}')}")
        self.bring_up()

    def bring_up(self) -> None:
        self._view.unminimize()
        self._view.set_focus()

    def reload(self) -> None:
        self._view.reload()

    def quit(self) -> None:
        self._view.hide()  # and not `close`, which GTK ignores while a dialog is open
        self._app.exit(0)


def _guarded(action: Callable[[], object]) -> None:
    """An exception that reached Tauri would abort the process."""
    try:
        action()
    except Exception:
        traceback.print_exc()
