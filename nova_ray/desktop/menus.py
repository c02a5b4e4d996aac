"""The window's menu bar and the tray icon."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from PIL import Image as Picture
from PIL import ImageDraw
from pytauri import AppHandle
from pytauri.image import Image
from pytauri.menu import Menu, MenuItem, MenuItemKind, PredefinedMenuItem, Submenu
from pytauri.tray import TrayIcon

from nova_ray.desktop import ICON, NAME, recent, system
from nova_ray.desktop.runs import Status, label

MOST_RUNS = 10


class Actions(Protocol):
    def choose_project(self) -> None: ...
    def open_project(self, project: Path) -> None: ...
    def show_run(self, run_id: str) -> None: ...
    def bring_up(self) -> None: ...
    def reload(self) -> None: ...
    def quit(self) -> None: ...


class Menus:
    """Only for the main thread."""

    def __init__(self, app: AppHandle, actions: Actions, icons: Path) -> None:
        """The tray reads its icon from a file, which is written in `icons`."""
        self._app, self._do = app, actions
        self._by_id: dict[str, Callable[[], None]] = {}
        self._recent = Submenu(app, "Open &Recent", True)
        project: list[MenuItemKind] = [
            self._item("open", "&Open Folder...", actions.choose_project, "CmdOrCtrl+O"),
            self._recent,
            PredefinedMenuItem.separator(app),
            self._item("reload", "Re&load", actions.reload, "CmdOrCtrl+R"),
            self._item("quit", "&Quit", actions.quit, "CmdOrCtrl+Q"),
        ]
        self.bar = Menu.with_items(app, [Submenu.with_items(app, "&Project", True, project)])
        self._tray = TrayIcon(app) if system.has_tray() else None
        if self._tray:
            self._tray.set_temp_dir_path(icons)
        self.show(Status())

    def chosen(self, item_id: str) -> None:
        self._by_id[item_id]()

    def show(self, status: Status) -> None:
        projects = [
            self._item(f"project {str(path)!a}", _literal(path, 200), partial(self._do.open_project, path))
            for path in recent.projects()
        ]
        if [item.id() for item in projects] != [item.id() for item in self._recent.items()]:
            while self._recent.remove_at(0):
                pass
            self._recent.append_items(projects)
        self._recent.set_enabled(bool(projects))
        if self._tray:
            self._tray.set_icon(_icon(status))
            self._tray.set_menu(self._tray_menu(status))
            self._tray.set_tooltip(f"{NAME}: {status}")
            self._tray.set_title(str(status) if status != Status() else "")

    def _tray_menu(self, status: Status) -> Menu:
        runs = [
            self._item(f"run {run.run_id}", _literal(f"{word}: {run.title}"), partial(self._do.show_run, run.run_id))
            for word, group in (("Waiting", status.waiting), ("Going", status.going))
            for run in group[:MOST_RUNS]
        ]
        always: list[MenuItemKind] = [
            PredefinedMenuItem.separator(self._app),
            self._item("show", "Show the Window", self._do.bring_up),
            self._item("tray quit", "Quit", self._do.quit),
        ]
        return Menu.with_items(self._app, [MenuItem(self._app, str(status), False), *runs, *always])

    def _item(self, item_id: str, text: str, action: Callable[[], None], keys: str | None = None) -> MenuItem:
        self._by_id[item_id] = action
        return MenuItem.with_id(self._app, item_id, text, True, keys)


def _literal(text: object, width: int = 60) -> str:
    """An & would mark the item's key."""
    return label(text, width).replace("&", "&&")


def _icon(status: Status) -> Image:
    """With a dot, since many trays show neither a title nor a tooltip."""
    picture = Picture.open(ICON).convert("RGBA")
    if color := "#f59e0b" if status.waiting else "#22c55e" if status.going else None:
        ImageDraw.Draw(picture).ellipse((128, 128, 255, 255), fill=color, outline="white", width=12)
    return Image.from_pil(picture.resize((64, 64)))
