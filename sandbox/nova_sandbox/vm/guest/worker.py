"""The job's own process: it enters the view, gives up its privileges, and becomes the program."""

import atexit
import contextlib
import ctypes
import gc
import io
import marshal
import os
import signal
import site
import struct
import sys
import types
import warnings  # noqa: F401 (execvpe imports it, when the view may hold no library for this interpreter)
from typing import Any, NoReturn

from . import system

NOBODY = 65534
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 4, 22, 38
NOT_FOUND, CANNOT_START = 127, 126


def work(orders: int, stdout: int, stderr: int) -> NoReturn:
    for number, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
        os.dup2(descriptor, number)
    for number in (1, 2):
        os.fchown(number, NOBODY, NOBODY)  # else /dev/stdout could not be opened
    site.setquit()
    _prctl(PR_SET_NO_NEW_PRIVS, 1)
    os.environ.clear()
    os.closerange(orders + 1, 64)
    with open(orders, "rb") as pipe:
        order = marshal.load(pipe)
    os.chroot(system.ROOT)
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.chdir(order["folder"])
    if order["vsock"]:  # the filter refuses VSOCK, which would reach the host's services
        rules = ctypes.create_string_buffer(program := bytes.fromhex(order["filter"]))
        _prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(rules)))
    if order["python"]:
        _run_source(order)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvpe(order["argv"][0], order["argv"], order["env"])
    except OSError as error:
        print(f"{order['argv'][0]}: {error.strerror}", file=sys.stderr)
        os._exit(NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_START)


def _prctl(option: int, value: int, data: bytes | None = None) -> None:
    system.call("prctl", option, ctypes.c_ulong(value), data, None, None)


def _run_source(order: dict[str, Any]) -> NoReturn:
    """As `python FILE` would, without the seconds that an emulated interpreter needs to start."""
    _prctl(PR_SET_DUMPABLE, 1)  # the change of user closed /proc/self, and no exec opens it again
    os.environ.update(order["env"])
    path, python = order["argv"][-1], order["python"]
    sys.argv, sys.executable, sys.prefix, sys.exec_prefix = [path], order["argv"][0], *[python["prefix"]] * 2
    sys.path[:] = [os.path.dirname(path), order["folder"], *filter("/".__ne__, sys.path), *python["packages"]]
    sys.path_importer_cache.clear()
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = path
    try:
        exec(compile(system.read(path), path, "exec"), vars(main))
        code = 0
    except SystemExit as leaving:
        code = leaving.code or 0 if isinstance(leaving.code, int | None) else 1
        if not isinstance(leaving.code, int | None):
            print(leaving.code, file=sys.stderr)
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        code = 1
    _leave(main, code)


def _leave(main: types.ModuleType, code: int) -> NoReturn:
    """What can be seen of an interpreter's exit. The rest of it would cost a fifth of a short job's time."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    for name in reversed([*vars(main)]):
        if not isinstance(vars(main)[name], types.ModuleType | types.FunctionType | type | str):
            vars(main)[name] = None
    for file in (*gc.get_objects(), sys.stdout, sys.stderr):  # the snapshot's own objects are frozen, and not listed
        if issubclass(type(file), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                file.flush()
    os._exit(code & 0xFF)
