"""The process that holds a node of Ray. When its stdin closes, it ends every process of that node.

The pipe closes however the command ends, kill -9 included, so nothing is left running.
"""

import contextlib
import json
import os
import resource
import shutil
import sys
import threading
import time
import traceback

import psutil

from nova_cluster import forks


def end_session(folder: str) -> None:
    """Kill the processes of this session, which the keeper leads. Ray gives workers groups of their own."""
    while others := [pid for pid in psutil.pids() if pid != os.getpid() and _is_ours(pid)]:
        for pid in others:
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).kill()
        time.sleep(0.01)
    shutil.rmtree(folder, ignore_errors=True)


def _is_ours(pid: int) -> bool:
    try:
        return os.getsid(pid) == os.getpid() and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def main(folder: str, options: str, *preload: str) -> None:
    def watch() -> None:
        sys.stdin.read()
        end_session(folder)
        os._exit(0)

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # each model call in flight holds a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with answer:
        try:
            from nova_cluster.node import Node

            chosen = json.loads(options)
            if preload and sys.platform == "linux":  # on macOS, system libraries do not survive a fork
                forks.start(folder, [*preload])
                chosen["worker_path"] = forks.__file__
            threading.Thread(target=watch).start()
            node = Node(folder, **chosen)
            if node.dashboard and not node.is_private:
                node.start_dashboard()
        except Exception as error:
            json.dump({"error": "".join(traceback.format_exception_only(error)).strip()}, answer)
            answer.close()
            end_session(folder)
            os._exit(1)
        json.dump({"address": node.gcs_address, "dashboard": node.dashboard}, answer)
    if node.is_private:
        node.start_dashboard()
    while not node.is_lost():
        time.sleep(0.5)
    end_session(folder)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
