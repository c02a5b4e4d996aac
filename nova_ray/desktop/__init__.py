"""The studio in a native window. Only `window` and `menus` need the `desktop` extra."""

from pathlib import Path

NAME = "nova-ray"
TAURI = Path(__file__).absolute().with_name("tauri")
ICON = TAURI / "icon.png"
