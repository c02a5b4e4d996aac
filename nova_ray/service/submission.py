"""A run on a cluster, from the machine that submitted it. All that passes between them is Ray jobs and their output."""

import contextlib
import dataclasses
import io
import re
import time
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.disk import write_whole
from nova_actors.journal.home import new_run_id
from nova_actors.models.settings import ModelSettings
from nova_cluster.jobs import Jobs, Unreachable
from nova_cluster.local import ClusterError
from nova_ray.build import branch
from nova_ray.build.git import Project
from nova_ray.build.snapshot import Snapshot, take_snapshot
from nova_ray.codemap.tree import Tree
from nova_ray.launch import Flags
from nova_ray.report import Report
from nova_ray.service import receipts
from nova_ray.service.driver import Watcher, decision
from nova_ray.service.orders import BuildOrder, WorkflowOrder
from nova_ray.settings import load_settings

MARK = "nova-ray result: "
PARCEL, WORKSPACE = "nova-parcel.json", "nova-workspace.zip"
COMMAND = "python -P -m nova_ray.cli.job"
PATIENCE_SECONDS = 300
OWN_FILES = (".nova/agents/*.[tT][oO][mM][lL]", ".nova/policy/*.[rR][eE][gG][oO]")


class Sent(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Parcel(Sent):
    """What a job is to do. Each holds the whole order, in case the first was lost with its head."""

    version: str
    run_id: str
    project: str
    """A name that is the same for each run of the project, so that its memory and budgets carry over."""
    settings: dict[str, Any]
    own_files: dict[str, bytes]
    """Its agents and policies, which count even if git ignores them."""
    build: dict[str, Any] | None = None
    workflow: WorkflowOrder | None = None
    flags: Flags = Flags()
    answer: dict[str, Any] | None = None
    cancel: bool = False


class Result(Sent):
    report: Report | None = None
    changes: dict[str, bytes | None] = {}
    error: str = ""
    is_usage: bool = False
    took_over: bool = False
    """If not, the job before this one still speaks for the run."""


class Submission(Sent):
    format: Literal[1] = 1
    address: str
    job: str = ""
    earlier_job: str = ""
    project: Project
    snapshot: Snapshot
    parcel: Parcel
    result: Result = Result()

    @classmethod
    def create(cls, order: BuildOrder | WorkflowOrder, address: str) -> Self:
        project = Project.find(Path(order.project))
        settings = load_settings(project.folder)
        (launch := order.launch(address=address)).needed_model("")
        snapshot, archive = take_snapshot(project)
        own = (path for pattern in OWN_FILES for path in project.folder.glob(pattern) if not path.is_symlink())
        parcel = Parcel(
            version=version("nova-ray"),
            run_id=new_run_id(),
            project=receipts.name_of(project.folder),
            settings=settings.model_dump(
                mode="json",
                include=set(ModelSettings.model_fields) - {"mcp", "a2a"},
                exclude_defaults=True,
                exclude_none=True,
            ),
            own_files={str(path.relative_to(project.folder)): path.read_bytes() for path in own},
            flags=order.flags,
        )
        if isinstance(order, WorkflowOrder):
            if order.file not in Tree.open(archive):
                raise UsageError(
                    f"{order.file} is ignored by git or outside {project.folder}, so it would not be sent."
                )
            parcel.workflow = order
        elif launch.state.hooks:
            raise UsageError(
                "Hooks run on this machine, so a submitted build cannot have them. Take them out of the settings."
            )
        else:
            parcel.build = launch.state.model_copy(update={"snapshot": snapshot}).model_dump(
                mode="json", exclude={"lessons"}
            )
        with _errors():
            address = Jobs(address).address
        receipts.folder(parcel.run_id).mkdir(mode=0o700, parents=True)
        write_whole(receipts.folder(parcel.run_id) / WORKSPACE, archive)
        return cls(address=address, project=project, snapshot=snapshot, parcel=parcel)

    @classmethod
    def load(cls, run_id: str) -> Self:
        try:
            return cls.model_validate_json((path := receipts.folder(run_id) / receipts.FILE).read_bytes())
        except ValidationError:
            raise NovaError(f"{path} is damaged, or was written by a newer nova-ray.") from None

    def send(self, flags: Flags | None = None, **action: Any) -> None:
        """Start a job that carries the run on, after an `answer` or a `cancel` if one is given."""
        given = {name: value for name, value in vars(flags or Flags()).items() if value}
        self.parcel.flags = dataclasses.replace(self.parcel.flags, **given)
        with _errors():
            job = Jobs(self.address).submit(f"nova-{self.parcel.run_id}", COMMAND, self._package(action))
        self.earlier_job, self.job = self.job, job
        self._save()

    def is_going(self) -> bool:
        with _errors():
            return Jobs(self.address).is_running(self.job)

    def attend(self, watcher: Watcher) -> Result:
        """Follow the job, answer what gates the watcher will, and bring a verified change home."""
        while (result := self._follow(watcher)).report and (answer := decision(result.report, watcher)):
            self.send(answer=answer)
        return result

    def changed(self) -> Tree:
        return Tree(
            Tree.open((receipts.folder(self.parcel.run_id) / WORKSPACE).read_bytes()).archive, self.result.changes
        )

    def _follow(self, watcher: Watcher) -> Result:
        heard, patience = list[Result](), None
        told = lines = 0

        def hear(line: str) -> None:
            nonlocal lines, told, patience
            patience = None
            if line.startswith(MARK):
                heard.append(Result.model_validate_json(line.removeprefix(MARK)))
            elif (lines := lines + 1) > told and COMMAND not in line and "Runtime env is setting up" not in line:
                told = lines
                watcher.say(re.sub(r"\x1b\[[0-9;]*m", "", line))  # Ray colours its own

        while not heard:
            lines = 0
            try:
                with _errors():
                    if not (jobs := Jobs(self.address)).is_known(self.job):
                        watcher.say("The cluster's head was restarted. The run resumes from its store.")
                        self.send()
                        told = 0
                    ending = jobs.follow(self.job, hear)
                    if not heard and not jobs.is_running(self.job):
                        raise NovaError(f"The job ended early. {ending[-500:]}\nNext: nova resume {self.parcel.run_id}")
            except UsageError as error:
                if not isinstance(error.__cause__, Unreachable) or time.monotonic() > (patience or float("inf")):
                    raise
                if not patience:
                    patience = time.monotonic() + PATIENCE_SECONDS
                    watcher.say(f"{error} Trying again for {PATIENCE_SECONDS // 60} minutes.")
                time.sleep(2)
        return self._keep(heard[0])

    def _keep(self, result: Result) -> Result:
        if self.earlier_job and not result.took_over:
            self.job, self.earlier_job = self.earlier_job, ""
            self._save()
        elif result.report:
            self.result = result
            if "repository" in result.report:
                result.report["repository"] = str(self.project.root)
            self._save()
            if result.report["branch"] and self.parcel.build:
                branch.ship(
                    self.project, self.snapshot, self.changed(), self.parcel.build["request"], self.parcel.run_id
                )
        return result

    def _save(self) -> None:
        write_whole(receipts.folder(self.parcel.run_id) / receipts.FILE, self.model_dump_json().encode())

    def _package(self, action: dict[str, Any]) -> bytes:
        """Only a Python workflow's files are put where Ray would import from."""
        is_program = bool(self.parcel.workflow and self.parcel.workflow.is_program)
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
            package.writestr(PARCEL, self.parcel.model_copy(update=action).model_dump_json())
            if is_program:
                for entry in (archive := self.changed().archive).filelist:
                    package.writestr(entry.filename, archive.read(entry))
            elif self.parcel.workflow or not self.result.report:
                package.write(receipts.folder(self.parcel.run_id) / WORKSPACE, WORKSPACE)
        return packed.getvalue()


@contextlib.contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except ClusterError as error:
        raise UsageError(str(error)) from error
