"""Ray's workers, forked from one process that has done the imports. A new Python spends most of a second on those.

Ray starts this file in place of its worker. It asks for a fork, and stands in for that process until it ends.
"""

import marshal
import os
import socket
import sys

DOOR = "NOVA_FORKS"
WORKER = "ray._private.workers.default_worker"


def start(folder: str, modules: list[str]) -> None:
    """Call before this process has any thread. The modules must be safe to fork after, and seed no randomness."""
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(path := f"{folder}/forks")
        door.listen(128)
        os.environ[DOOR] = path
        if not os.fork():
            try:
                os.closerange(3, door.fileno())
                _serve(door, modules)
            except Exception:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)


def _serve(door: socket.socket, modules: list[str]) -> None:
    import gc
    import importlib
    import signal

    for name in (WORKER, *modules):
        importlib.import_module(name)
    del sys.modules[WORKER]  # it is run again, as the main module
    gc.freeze()  # or each collection would copy the shared pages
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with door.accept()[0] as line:
            if not os.fork():
                door.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _become_worker(line)


def _become_worker(line: socket.socket) -> None:
    import atexit
    import runpy
    import threading

    for number, descriptor in enumerate(socket.recv_fds(line, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with line.makefile("rb", buffering=0) as file:
        sys.argv, env, group = marshal.loads(line.recv(int(file.readline()), socket.MSG_WAITALL))
    os.environ.clear()
    os.environ.update(env)
    os.setpgid(0, group)  # by which Ray ends a worker's children

    def end_with_stand_in() -> None:
        line.recv(1)
        os._exit(1)

    threading.Thread(target=end_with_stand_in, daemon=True).start()
    try:
        runpy.run_module(WORKER, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()


def _stand_in() -> None:
    has_own_environment = any(word.startswith("--runtime-env-hash=") and not word.endswith("=0") for word in sys.argv)
    with socket.socket(socket.AF_UNIX) as line:
        if has_own_environment or line.connect_ex(os.environ[DOOR]):
            os.execv(sys.executable, [sys.executable, "-P", "-m", WORKER, *sys.argv[1:]])
        content = marshal.dumps((sys.argv, dict(os.environ), os.getpgrp()))
        socket.send_fds(line, [b"!"], [0, 1, 2])
        line.sendall(b"%d\n%b" % (len(content), content))
        line.recv(1)
    if os.getpgrp() == os.getpid():
        os.killpg(0, 9)  # what the worker left running


if __name__ == "__main__":
    _stand_in()
