"""Drives a run on the terminal, then reports how it ended and exits to match."""

import contextlib
import sys
from collections.abc import Callable
from typing import NoReturn

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.disk import DISK_FULL
from nova_actors.journal.store import Store
from nova_ray import service
from nova_ray.cli.live import LiveView
from nova_ray.cli.output import EXIT_CODES, exit_code_of, print_json, say
from nova_ray.cli.summary import print_report
from nova_ray.report import report


def follow(run_id: str, drive: Callable[[LiveView], None], as_json: bool) -> NoReturn:
    store = Store()
    records_before = store.load(run_id).count
    error: BaseException | None = None
    may_ask = sys.stdin.isatty() and sys.stderr.isatty() and not as_json
    try:
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), LiveView(may_ask) as view:
            drive(view)
    except (NovaError, KeyboardInterrupt) as caught:
        if store.load(run_id).count == records_before:
            raise
        error = caught
    document = report(run_id, store.inspect(run_id))
    if document["status"] == "out_of_budget" and not document["model_calls"] and "of the run" in document["reason"]:
        error = UsageError(f"The budget is too small for one call. {document['reason']} Raise it.")
    if isinstance(error, NovaError) and document["status"] == "interrupted":
        document |= {"status": "failed", "reason": str(error)}
    elif not error and document["status"] == "interrupted":  # its owner could not even write why it stopped
        document |= {"status": "paused", "reason": DISK_FULL}
    if isinstance(error, UsageError):
        say(f"nova: {error}", "red", err=True)
    if as_json:
        print_json(document)
    elif not isinstance(error, UsageError):
        print_report(document)
    sys.exit(exit_code_of(error) if error else EXIT_CODES.get(document["status"], 1))


def resume_and_follow(run_id: str, as_json: bool, flags: service.Flags | None = None) -> NoReturn:
    follow(run_id, lambda view: service.resume(run_id, flags or service.Flags(), view), as_json)
