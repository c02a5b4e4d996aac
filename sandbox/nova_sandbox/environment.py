"""Finds a project's own Python environment, without running any of it."""

import os
import re
import shutil
import sys
from pathlib import Path

from nova_sandbox.jobs import Environment, SandboxError

USUAL_FOLDERS = (".venv", "venv", "env")
SHOWN = ("bin", "lib", "lib64", "pyvenv.cfg")


def find_environment(project: Path, named: str = "") -> Environment | None:
    """The one whose program is `named`, as in `.venv/bin/pytest`; else one in the project; else the active one."""
    if "/" in named and (found := _environment_at((project / os.path.expanduser(named)).parent.parent)):
        return found
    active = [Path(path) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (path := os.environ.get(name))]
    return next(filter(None, map(_environment_at, [*(project / name for name in USUAL_FOLDERS), *active])), None)


def with_node(environment: Environment | None, project: Path | None) -> Environment:
    """Adds the project's `node_modules`, and a Node.js that is installed outside /usr."""
    environment = environment or own_environment()
    mounts, programs = [], []
    if project and (modules := project / "node_modules").is_dir() and not modules.is_symlink():
        mounts, programs = [modules], [modules / ".bin"]
    if (node := shutil.which("node")) and not (program := Path(node).resolve()).is_relative_to("/usr"):
        mounts += filter(Path.exists, [program.parent, program.parent.parent / "lib" / "node_modules"])
        programs.append(program.parent)
    return Environment(environment.python, (*environment.mounts, *map(str, mounts)), tuple(map(str, programs)))


def own_environment() -> Environment:
    if not (found := _environment_at(Path(sys.prefix), Path(sys.executable))):
        raise SandboxError(f"The Python at {sys.prefix} has an unusual layout. Give the project a virtual environment.")
    return found


def base_environment() -> Environment:
    """The interpreter that runs nova-ray, without nova-ray's virtual environment."""
    python = Path(sys.executable).resolve()
    return _environment_at(Path(sys.base_prefix).resolve(), python) or Environment(str(python), ())


def _environment_at(prefix: Path, python: Path | None = None) -> Environment | None:
    """A repository can hold a made-up environment, so only the parts of real installations are ever shown."""
    prefix = Path(os.path.abspath(prefix))
    python = Path(os.path.abspath(python or prefix / "bin" / "python"))
    base = python.resolve().parent.parent
    if not python.is_file() or not any(prefix.glob("lib/python3*/*-packages")):
        return None
    if not _is_installation(base):  # a virtual environment that holds a copy of its interpreter
        settings = (prefix / "pyvenv.cfg").read_text(errors="replace") if (prefix / "pyvenv.cfg").is_file() else ""
        home = re.search(r"(?m)^home\s*=\s*(.+)$", settings)
        if not (home and _is_installation(base := Path(home[1].strip()).parent)):
            return None
    # The interpreter's link may lead through another name for its installation.
    hop = Path(os.path.normpath(python.parent / os.readlink(python))).parent.parent if python.is_symlink() else base
    roots = dict.fromkeys([prefix, base, *[hop] * (hop.resolve() == base.resolve())])
    parts = [root / part for root in roots for part in SHOWN]
    own = [part for part in parts if part.exists() and part.resolve().is_relative_to(part.parent.resolve())]
    return Environment(str(python), tuple(str(part) for part in own if not part.is_relative_to("/usr")))


def _is_installation(prefix: Path) -> bool:
    return any(prefix.glob("lib*/python3*/os.py"))
