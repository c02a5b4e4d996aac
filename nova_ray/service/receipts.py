"""Where this machine keeps what it knows of the runs that it has submitted."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from nova_actors.journal.home import home_folder

FILE = "submission.json"


def folder(run_id: str) -> Path:
    return home_folder() / "submitted" / run_id


def ids() -> list[str]:
    """The last to be heard of first."""
    found = sorted(home_folder().glob(f"submitted/*/{FILE}"), key=lambda path: -path.stat().st_mtime_ns)
    return [path.parent.name for path in found]


def find(name: str) -> str | None:
    """The submitted run that `name` stands for, unless a run of this machine is meant."""
    if not (known := ids()):
        return None
    from nova_actors.journal.store import Store

    local = Store().run_ids()
    if name == "last":
        newer = local and Store().folder(local[0]).stat().st_mtime_ns > (folder(known[0]) / FILE).stat().st_mtime_ns
        return None if newer else known[0]
    matches = [run_id for run_id in known if run_id.startswith(name)]
    return matches[0] if len(matches) == 1 and not any(run_id.startswith(name) for run_id in local) else None


def last_report(run_id: str) -> dict[str, Any] | None:
    report: dict[str, Any] | None = json.loads((folder(run_id) / FILE).read_bytes())["result"]["report"]
    return report


def name_of(project: Path) -> str:
    """Tells this project from its namesakes, on this machine and on others."""
    from nova_cluster.local import token_in

    home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    unique = hashlib.sha256(f"{token_in(home_folder() / 'identity')}{project}".encode(errors="replace")).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', project.name)[:40]}-{unique[:12]}"
