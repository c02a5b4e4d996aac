"""Runs this machine as a node of a cluster, with the same private defaults as a local Ray."""

import os
import socket
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from nova_cluster.local import ClusterError, Keeper

RETRY_SECONDS = 2


def serve(options: dict[str, Any], token: str, say: Callable[[str], None]) -> NoReturn:
    """Until it is interrupted. A node that loses its head, or is given up by it, joins again."""
    env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])  # for jobs
    while True:
        if head := options.get("gcs_address"):
            _wait_for(head, say)
        keeper = Keeper(env, (), options)
        try:
            address, dashboard = keeper.ready()
            say(f"Joined {head}." if head else f"Nodes join at {address}. Jobs and the dashboard are at {dashboard}.")
            keeper.ends_within(None)
        finally:
            keeper.stop()
        say("The node was lost. Starting it again.")


def _wait_for(head: str, say: Callable[[str], None]) -> None:
    host, _, port = head.rpartition(":")
    if not (host and port.isdigit() and int(port) < 65_536) or "/" in host:
        raise ClusterError(f"{head!r} is not the address of a head. Give it as HOST:6379.")
    said = False
    while True:
        try:
            return socket.create_connection((host.strip("[]"), int(port)), RETRY_SECONDS).close()
        except OSError as error:
            if not said:
                say(f"Waiting for the head at {head} ({error.strerror or 'no answer'}).")
            said = True
            time.sleep(RETRY_SECONDS)
