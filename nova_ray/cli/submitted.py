"""What the commands do with a run that was submitted to a cluster."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from nova_actors.errors import NovaError, UsageError
from nova_ray.cli.output import print_json, say

if TYPE_CHECKING:
    from nova_ray.service.submission import Submission


def find(name: str) -> str | None:
    from nova_ray.service import receipts

    return receipts.find(name)


def carry_on(run_id: str, as_json: bool, flags: dict[str, Any] | None = None, **action: Any) -> NoReturn:
    from nova_ray.launch import Flags
    from nova_ray.service.submission import Submission

    submission = Submission.load(run_id)
    if action or not submission.is_going():
        submission.send(Flags(**flags or {}), **action)
    attend(submission, as_json, succeeds="cancel" in action)


def attend(submission: "Submission", as_json: bool, *, succeeds: bool = False) -> NoReturn:
    from nova_ray.cli.follow import conclude, viewing

    try:
        with viewing(as_json) as view:
            result = submission.attend(view)
    except KeyboardInterrupt:
        detach(submission, as_json, 130)
    error = (UsageError if result.is_usage else NovaError)(result.error) if result.error else None
    if not result.report:
        raise error or NovaError("The job gave no result.")
    if succeeds and not error:
        print_json(result.report) if as_json else say(f"Run {submission.parcel.run_id} is cancelled.")
        sys.exit(0)
    conclude(result.report, error, as_json)


def detach(submission: "Submission", as_json: bool, code: int) -> NoReturn:
    run_id = submission.parcel.run_id
    say(
        f"Run {run_id} goes on at {submission.address}. To follow it and get its result: nova watch {run_id}",
        err=as_json,
    )
    if as_json:
        print_json({"run_id": run_id, "status": "submitted", "job": submission.job, "evidence": None, "branch": None})
    sys.exit(code)


def apply(run_id: str) -> tuple[Path, list[str]]:
    from nova_ray.cascade.service import apply_change
    from nova_ray.service.submission import Submission

    submission = Submission.load(run_id)
    if not (name := (submission.result.report or {}).get("branch")):
        raise UsageError(f"Run {run_id} has brought back no verified change. See `nova watch {run_id}`.")
    return apply_change(submission.project, submission.changed(), name)
