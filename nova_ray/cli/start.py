"""Gives a run to `nova up` if that is there, and otherwise drives it from this process."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from nova_actors.errors import UsageError
from nova_actors.journal.home import new_run_id
from nova_ray.cli.output import say
from nova_ray.service import door

if TYPE_CHECKING:
    from nova_ray.cli.live import LiveView

Then = Callable[[dict[str, Any]], None] | None
"""Is given the report before it is printed."""


def start(
    order: dict[str, Any], as_json: bool, run_id: str | None = None, then: Then = None, **typed: str | None
) -> NoReturn:
    _run({"run_id": run_id or new_run_id(), "order": order, "typed": typed}, as_json, then)


def resume(run_id: str, as_json: bool, address: str | None = None, **flags: Any) -> NoReturn:
    _run({"run_id": run_id, "flags": flags, "typed": {"address": address}}, as_json)


def _run(errand: door.Message, as_json: bool, then: Then = None) -> NoReturn:
    handed, run_id = door.hand_over(errand), errand["run_id"]  # before the imports, which the run need not wait for
    from nova_ray.cli.follow import follow
    from nova_ray.service import driver

    if isinstance(handed, str):
        from nova_ray.service.orders import Errand

        if handed:
            say(handed, err=True)
        with contextlib.redirect_stdout(sys.stderr):
            launch = Errand.read(errand).launch()
        follow(run_id, lambda view: driver.drive(run_id, launch, view), as_json, then)

    def attend(view: "LiveView") -> None:
        def leg(is_first: bool) -> None:
            reports: Iterator[door.Message] | str = handed if is_first else door.hand_over({"run_id": run_id})
            if isinstance(reports, str):
                raise UsageError(f"`nova up` is no longer there. Go on with: nova resume {run_id}")
            with contextlib.closing(reports):  # type: ignore[type-var]
                for document in reports:
                    view.update(document)

        driver.attend(run_id, leg, view)

    follow(run_id, attend, as_json, then, started=True)
