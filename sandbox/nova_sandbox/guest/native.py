"""The entry point of a test run in a native tier, on the project's own interpreter."""

import importlib
import json
import os
import sys

import pluggy

from . import channel, runners, shell
from .seal import Seal


def main() -> None:
    order = json.loads(sys.argv[1])
    warm = importlib.import_module(".warm", __package__) if order["warm"] else None
    if "/nova/lib/" in pluggy.__file__:
        vars(pluggy)["__version__"] = "bundled"
    roots = runners.import_roots(os.environ)
    sys.path[:0] = roots
    os.environ["PYTHONPATH"] = ":".join(roots)  # for the processes that tests start
    events = os.open(os.environ["NOVA_EVENTS"], os.O_WRONLY)

    def send(event: str) -> None:
        with open(events, "wb", closefd=False) as file:
            file.write(event.encode() + b"\n")

    channel.sinks.append(send)
    seal = None if warm else Seal()  # checking it would copy most of a forked process's pages
    if (program := order["program"]) == "shell":
        code = shell.run_tests(order["args"][0])
    else:
        code = runners.run_tests(program, order["args"], order["only"], warm.plugins_for(program) if warm else [])
    channel.report("finished", patched=seal.broken() if seal else [])
    os._exit(code)  # a thread that a test left running must not hold up the result
