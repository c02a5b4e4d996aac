"""The way to the process that `nova up` keeps. It imports next to nothing, so that a run is handed over at once."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.home import home_folder

Message = dict[str, Any]


def sign() -> Path:
    """Says where the door is. The number is the version of what is spoken there."""
    return home_folder() / "up-1.json"


def knock(message: Message) -> Iterator[Message] | None:
    """The answers, or None if nothing is up. The run that was asked for is interrupted when they are dropped."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(json.loads(sign().read_bytes())["socket"])
        connection.sendall(json.dumps(message).encode() + b"\n")
    except (OSError, ValueError):
        connection.close()
        return None

    def answers() -> Iterator[Message]:
        with connection, connection.makefile("rb") as lines:
            try:
                for answer in map(json.loads, lines):
                    if "error" in answer:
                        raise (UsageError if answer["is_usage"] else NovaError)(answer["error"])
                    if "end" in answer:
                        return
                    yield answer
            except (KeyboardInterrupt, GeneratorExit):
                connection.shutdown(socket.SHUT_WR)
                lines.read()  # until the run has stopped, with its calls settled
                raise
            except (ConnectionError, ValueError):
                pass
        raise NovaError("The process of `nova up` has ended. Resume the run.")

    return answers()


def hand_over(errand: Message) -> Iterator[Message] | str:
    """The run's reports as it goes. Or else why it was not taken, which is nothing if nothing is up."""
    answers = knock({"errand": errand, "env": dict(os.environ), "folder": os.getcwd(), "python": sys.prefix})
    if not answers:
        return ""
    if declined := next(answers).get("declined"):
        return f"This run starts a Ray of its own, not that of `nova up`: {declined}."
    return answers
