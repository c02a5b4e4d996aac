"""The entry in a Linux desktop's applications menu."""

import re
import shutil
import sys
from pathlib import Path

import platformdirs

from nova_actors.errors import UsageError
from nova_ray.desktop import ICON, NAME


def install() -> Path:
    if sys.platform != "linux":
        raise UsageError("Only Linux has desktop entries. Start the window with `nova desktop`.")
    shared = platformdirs.user_data_path()
    icon, entry = shared / f"icons/hicolor/256x256/apps/{NAME}.png", shared / f"applications/{NAME}.desktop"
    for path in (icon, entry):
        path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(ICON, icon)
    entry.write_text(text(sys.executable), encoding="utf-8")
    return entry


def text(python: str) -> str:
    if not python.isprintable() or "%" in python:  # launchers disagree on a % in a program's name
        raise UsageError(f"A desktop entry cannot name {python!r}. Install nova-ray under a plainer path.")
    # Escaped once as an argument, and again as a value.
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", python).replace("\\", "\\\\")
    return f"""\
[Desktop Entry]
Version=1.0
Type=Application
Name={NAME}
Comment=Run and watch teams of LLM agents
Exec="{quoted}" -P -m nova_ray desktop
Icon={NAME}
Terminal=false
Categories=Development;
StartupWMClass={NAME}
"""
