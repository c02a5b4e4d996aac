"""Drives a run on the terminal, then reports how it ended and exits to match."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.disk import DISK_FULL
from nova_actors.journal.store import Store
from nova_ray.cli.live import LiveView
from nova_ray.cli.output import EXIT_CODES, exit_code_of, has_terminal, print_json, say
from nova_ray.cli.summary import print_report
from nova_ray.report import Report, report


def follow(
    run_id: str,
    drive: Callable[[LiveView], None],
    as_json: bool,
    then: Callable[[Report], None] | None = None,
    *,
    started: bool = False,
) -> NoReturn:
    store = Store()
    records_before = None if started else store.load(run_id).count
    error: BaseException | None = None
    try:
        with viewing(as_json) as view:
            drive(view)
    except (NovaError, KeyboardInterrupt) as caught:
        if store.load(run_id).count == records_before:
            raise
        error = caught
    document = report(run_id, store.inspect(run_id))
    if not error and document["status"] == "interrupted" and "process ended" in document["reason"]:
        document |= {"status": "paused", "reason": DISK_FULL}  # its owner could not even write why it stopped
    if then:
        then(document)
    conclude(document, error, as_json)


@contextlib.contextmanager
def viewing(as_json: bool) -> Iterator[LiveView]:
    with (
        contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout),
        LiveView(has_terminal() and not as_json) as view,
    ):
        yield view


def conclude(document: Report, error: BaseException | None, as_json: bool) -> NoReturn:
    if document["status"] == "out_of_budget" and not document["model_calls"] and "of the run" in document["reason"]:
        error = UsageError(f"The budget is too small for one call. {document['reason']} Raise it.")
    if isinstance(error, NovaError) and document["status"] == "interrupted":
        document |= {"status": "failed", "reason": str(error)}
    if isinstance(error, UsageError):
        say(f"nova: {error}", "red", err=True)
    if as_json:
        print_json(document)
    elif not isinstance(error, UsageError):
        print_report(document)
    sys.exit(exit_code_of(error) if error else EXIT_CODES.get(document["status"], 1))
