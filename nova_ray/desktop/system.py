"""What the window needs of this machine. Tauri would panic without it, so it is checked first."""

import contextlib
import ctypes
import importlib
import importlib.util
import os
import shlex
import sys
from pathlib import Path

import platformdirs

from nova_actors.errors import UsageError
from nova_ray.desktop import NAME, origin

INSTEAD = "Or use `nova studio`, which needs only a browser."
INDICATORS = ("libayatana-appindicator3.so.1", "libappindicator3.so.1")


def check_libraries() -> None:
    if not importlib.util.find_spec("pytauri_wheel"):
        if sys.version_info >= (3, 14):
            raise UsageError(f"The window needs Python 3.11 to 3.13. Install nova-ray with one of those. {INSTEAD}")
        command = shlex.join([*origin.installer(), "pytauri-wheel~=0.8.0"])
        raise UsageError(f"The window needs the `desktop` extra. Add it with `{command}`. {INSTEAD}")
    try:
        importlib.import_module("pytauri")
    except ImportError as error:
        raise UsageError(
            f"The window cannot load a library: {error}. On Debian or Ubuntu, run "
            f"`sudo apt install libwebkit2gtk-4.1-0 libayatana-appindicator3-1`. {INSTEAD}"
        ) from None


def join_desktop() -> None:
    """Connect to the display, under the name that the desktop entry has."""
    if sys.platform != "linux":
        return
    if not (Path(os.environ.get("XDG_RUNTIME_DIR") or platformdirs.user_runtime_dir()) / "bus").exists():
        os.environ.setdefault("DBUS_SESSION_BUS_ADDRESS", "disabled:")  # or GTK starts a bus, which outlives us
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))  # a proxy would be sent the token
    gtk = ctypes.CDLL("libgtk-3.so.0")
    gtk.g_set_prgname(NAME.encode())
    if not gtk.gtk_init_check(None, None):
        raise UsageError(
            f"There is no display. Run it in a desktop, where DISPLAY or WAYLAND_DISPLAY is set. {INSTEAD}"
        )


def has_tray() -> bool:
    for library in INDICATORS:
        with contextlib.suppress(OSError):
            return bool(ctypes.CDLL(library))
    return sys.platform != "linux"
