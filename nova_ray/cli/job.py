"""A submitted run, as a Ray job on the head. Its last line of output is the result."""

import dataclasses
import json
import os
import sys
import tempfile
import time
import zipfile
from importlib.metadata import version
from pathlib import Path

import tomli_w

from nova_actors.errors import NovaError, UsageError
from nova_actors.history.runs import Runs
from nova_actors.journal.disk import write_whole
from nova_actors.journal.store import Store
from nova_ray.build.git import Project
from nova_ray.cascade import service
from nova_ray.cascade.lessons import learn
from nova_ray.cascade.state import Build
from nova_ray.cli.live import LiveView
from nova_ray.launch import Launch
from nova_ray.report import report
from nova_ray.service.driver import drive
from nova_ray.service.resuming import resumption
from nova_ray.service.submission import MARK, PARCEL, WORKSPACE, Parcel, Result
from nova_ray.settings import load_settings

JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"
START_SECONDS = 60


def _mirror(folder: Path, parcel: Parcel) -> None:
    """File by file, since another run of the project may be reading its policies."""
    archive = zipfile.ZipFile(WORKSPACE) if Path(WORKSPACE).exists() else None
    own = parcel.own_files | {"nova.toml": tomli_w.dumps(parcel.settings).encode()}
    names = {*own, *(archive.namelist() if archive else ())}
    for path in list((folder if archive else folder / ".nova").rglob("*")):
        if path.is_file() and str(path.relative_to(folder)) not in names:
            path.unlink(missing_ok=True)
    for name in names:
        if (path := (folder / name).resolve()).is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in own:
                write_whole(path, own[name])
            elif archive and not path.is_dir():
                path.write_bytes(archive.read(name))


def _launch(parcel: Parcel, store: Store, address: str) -> Launch | None:
    """The project's folder here holds what was last sent. A workflow is read from what this very job brought."""
    folder, is_new = (store.home / "projects" / parcel.project).resolve(), not store.load(parcel.run_id).count
    _mirror(folder, parcel)
    order = parcel.workflow
    if not (order and order.is_program):  # whose imports every node needs
        os.environ[JOB_CONFIG] = json.dumps(json.loads(os.environ[JOB_CONFIG]) | {"runtime_env": {}})
    if order:
        with tempfile.TemporaryDirectory() as scratch:
            if not order.is_program:
                _mirror(Path(scratch).resolve(), parcel)
            file = Path("." if order.is_program else scratch, order.file).absolute()
            update = {"project": str(folder), "file": str(file), **vars(parcel.flags)}
            launch = order.model_copy(update=update).launch(address=address)
        return launch if is_new else dataclasses.replace(launch, state=None)
    if not is_new:
        return resumption(parcel.run_id, parcel.flags, address)
    if not Path(WORKSPACE).exists():
        raise UsageError(f"The cluster no longer has run {parcel.run_id}. Keep its NOVA_HOME on a disk that lasts.")
    here = {"project": Project(folder), "lessons": learn(store, folder), "submitted": True}
    build = Build.model_validate((parcel.build or {}) | here)
    build.snapshot.archive = store.blobs.put(Path(WORKSPACE).read_bytes())
    return service.launch_of(build, load_settings(folder, address=address), parcel.flags)


def _act(parcel: Parcel, runs: Runs) -> None:
    if parcel.cancel:
        deadline = time.monotonic() + START_SECONDS  # the job that starts the run may be only just ahead of this one
        while not runs.store.load(parcel.run_id).count and time.monotonic() < deadline:
            time.sleep(0.2)
        runs.cancel(parcel.run_id)
    elif parcel.answer:
        runs.answer(parcel.run_id, **parcel.answer)


def main() -> None:
    runs, result, given = Runs(), Result(), json.loads(Path(PARCEL).read_bytes())
    try:
        if given["version"] != version("nova-ray"):
            raise UsageError(f"The cluster has nova-ray {version('nova-ray')}. Install the same one here.")
        parcel = Parcel.model_validate_json(Path(PARCEL).read_bytes())
        runs.store.create()
        _act(parcel, runs)
        result.took_over = True
        if not parcel.cancel:
            with LiveView(False) as view:
                drive(parcel.run_id, _launch(parcel, runs.store, os.environ["RAY_ADDRESS"]), view)
    except (NovaError, OSError) as error:
        result.error, result.is_usage = str(error), isinstance(error, UsageError | OSError)
    if (progress := runs.store.inspect(run_id := given["run_id"])).count:
        result.report = report(run_id, progress)
        if result.report["branch"] and (winner := service.stored_build(run_id).winner):
            result.changes = winner.changes
    print(f"\n{MARK}{result.model_dump_json()}", flush=True)
    sys.exit(1 if result.error else 0)


if __name__ == "__main__":
    main()
