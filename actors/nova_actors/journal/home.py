"""Where state is kept, and what a run is called there."""

import os
from pathlib import Path

import platformdirs


def home_folder(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("NOVA_HOME") or platformdirs.user_data_dir("nova-ray")).expanduser().absolute()


def new_run_id() -> str:
    return os.urandom(4).hex()
