"""The entry point of a test run in a native tier, on the project's own interpreter."""

import json
import os
import sys

import pluggy

from . import channel, runners, shell
from .seal import Seal


def main() -> None:
    program, args = json.loads(sys.argv[1])
    if pluggy.__file__.startswith("/nova/"):
        vars(pluggy)["__version__"] = "bundled"
    roots = runners.import_roots(os.environ)
    sys.path[:0] = roots
    os.environ["PYTHONPATH"] = ":".join(roots)  # for the processes that tests start
    events = os.open("/nova/events", os.O_WRONLY)

    def send(event: str) -> None:
        with open(events, "wb", closefd=False) as file:
            file.write(event.encode() + b"\n")

    channel.sinks.append(send)
    seal = Seal()
    code = shell.run_tests(args[0]) if program == "shell" else runners.run_tests(program, args)
    channel.report("finished", patched=seal.broken())
    os._exit(code)  # a thread that a test left running must not hold up the result
