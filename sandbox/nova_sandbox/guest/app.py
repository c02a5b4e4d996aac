"""The guest's entry point."""

import contextlib
import gc
import importlib
import io
import json
import linecache
import os
import pkgutil
import random
import sys
import tempfile
import traceback
import types

import _pytest
import pluggy
import wit_world

from . import channel, library, loop, project, runners
from .seal import Seal

OUT_OF_MEMORY = 251
PRELOADED = (
    "asyncio bisect collections copy csv dataclasses datetime decimal doctest enum fractions functools hashlib "
    "heapq itertools logging math pathlib pdb re statistics string textwrap typing unittest.mock uuid "
    "pygments.formatters.terminal pygments.lexers.diff pygments.lexers.python importlib.metadata"
)


def run_source(source: str) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = "main.py"
    linecache.cache["main.py"] = (len(source), None, source.splitlines(keepends=True), "main.py")
    try:
        exec(compile(source, "main.py", "exec"), vars(main))
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return (leaving.code or 0) & 0xFF
        print(leaving.code, file=sys.stderr)
        return 1
    return 0


def prepare(env: dict[str, str]) -> None:
    """Undo what the snapshot froze, and enter the workspace."""
    random.seed()
    sys.argv = ["main.py"]
    os.environ.clear()
    os.environ.update({"HOME": "/tmp", "TMPDIR": "/tmp", "USER": "sandbox", **env})
    os.chdir("/work")
    sys.path[:] = runners.import_roots(env)
    # A project's module hides a preloaded namesake, as it would if nothing were preloaded.
    own = {name.removesuffix(".py") for root in filter(os.path.isdir, sys.path) for name in _modules_in(root)}
    if hidden := own & sys.modules.keys() - {"__main__", "pytest", "_pytest", "unittest"}:
        for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
            del sys.modules[name]
    sys.stdin = io.TextIOWrapper(io.BytesIO())
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(fd, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for fd in (1, 2)
    )


def _modules_in(root: str) -> list[str]:
    return [n for n in os.listdir(root) if n.endswith(".py") or os.path.exists(f"{root}/{n}/__init__.py")]


class WitWorld:
    def run(self, job: str) -> int:
        order = json.loads(job)
        prepare(order["env"])
        try:
            if order["program"] == "python":
                return run_source(order["args"][0])
            project.install_metadata()
            code = runners.run_tests(order["program"], order["args"], order["only"])
            channel.report("finished", patched=SEAL.broken())
            return code
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            return OUT_OF_MEMORY if isinstance(error, MemoryError) else 1


library.install()
channel.sinks.append(wit_world.report)
for module in [
    *PRELOADED.split(),
    *(found.name for found in pkgutil.walk_packages(_pytest.__path__, "_pytest.")),
]:
    with contextlib.suppress(ImportError):
        importlib.import_module(module)
loop.install()
vars(pluggy)["__version__"] = "bundled"  # else looked up in package metadata, which the guest lacks
sys.dont_write_bytecode = True
tempfile.tempdir = "/tmp"
SEAL = Seal()
gc.freeze()  # a collection would touch, and so copy, every page of the snapshot
