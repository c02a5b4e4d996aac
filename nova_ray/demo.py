"""Sets up the demo: a small project with failing tests, in a scratch repository."""

import shutil
import tempfile
from pathlib import Path

from nova_actors.journal.store import Store
from nova_ray.build.git import Project, start_repository

REQUEST = "Implement median(scores). The scores may come in any order."
HERE = Path(__file__).parent


def create_project() -> Project:
    # A wheel carries a copy of the example; a checkout has the original.
    source = next(folder for folder in (HERE / "demo_project", HERE.parent / "examples" / "demo") if folder.is_dir())
    store = Store()
    store.create()
    (store.home / "demos").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="scores-", dir=store.home / "demos")).resolve()
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    start_repository(folder, "Add score statistics, with the median still to do")
    return Project(folder)
