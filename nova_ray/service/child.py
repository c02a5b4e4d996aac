"""Runs a user's Python workflow for a server. Its one line of output says whether the run has started."""

import dataclasses
import json
import os
import sys
from typing import Any, TextIO

from nova_actors.errors import NovaError
from nova_ray.library import connect
from nova_ray.report import Report
from nova_ray.service.driver import drive_on
from nova_ray.service.orders import Errand


class Starter:
    def __init__(self, parent: TextIO) -> None:
        self._parent = parent

    def say(self, message: str) -> None:
        if not self._parent.closed:
            with self._parent:
                print(json.dumps(message[:10_000]), file=self._parent)

    def update(self, document: Report) -> None:
        self.say("")

    def decide(self, gate: dict[str, Any]) -> None:
        """Gates are answered through the server."""


def main() -> None:
    starter, errand = Starter(os.fdopen(os.dup(1), "w")), Errand.model_validate_json(sys.stdin.read())
    os.dup2(2, 1)
    try:
        if launch := errand.launch():
            with connect(launch.settings.address, project=launch.project, echo=False) as runtime:
                # That Ray ends with the server, so a later resume must not look for it.
                settings = launch.settings.model_copy(update={"address": None})
                drive_on(runtime, errand.run_id, dataclasses.replace(launch, settings=settings), starter)
        starter.say("")
    except NovaError as error:
        starter.say(str(error))


if __name__ == "__main__":
    main()
