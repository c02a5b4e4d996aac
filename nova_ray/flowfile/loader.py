"""Finds the workflow in a file."""

import contextlib
import importlib
import json
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from nova_actors.errors import NovaError, UsageError
from nova_actors.workflow.connect import Loaded, loading
from nova_actors.workflow.graph import Workflow

FLOW_FILES = (".yaml", ".yml", ".json")
SCRIPT = "__nova_script__"


def load_workflow(path: str | Path, name: str | None = None, module: str | None = None) -> Workflow[Any]:
    """`name` chooses among several workflows. `module` is the file's import path, if it has one."""
    path = Path(path).expanduser().absolute()
    if path.suffix.lower() in FLOW_FILES:
        from nova_ray.flowfile.compiler import compile_file

        return compile_file(path.resolve())
    if path.suffix.lower() != ".py" or not path.is_file():
        raise UsageError(f"{path} is not a workflow file. Give an existing .yaml, .json or .py file.")
    flows = list(
        {id(value): value for value in _execute(path, module).values() if isinstance(value, Workflow)}.values()
    )
    nested = [step.nest.flow for flow in flows for step in flow.steps.values() if step.nest]
    chosen = [flow for flow in flows if (flow.name == name if name else flow not in nested)]
    if len(chosen) != 1:
        found = (
            f"Choose with --workflow among: {', '.join(flow.name for flow in flows)}"
            if flows
            else "Define one at its top level"
        )
        raise UsageError(f"{path} does not hold exactly one workflow{f' named {name!r}' if name else ''}. {found}.")
    return chosen[0]


def typed_values(typed: dict[str, str], text_fields: set[str]) -> dict[str, Any]:
    """JSON where they can be read so, but zip=01234 and title=true stay text in a field that holds text."""
    values: dict[str, Any] = dict(typed)
    for name in typed.keys() - text_fields:
        with contextlib.suppress(ValueError, RecursionError):
            values[name] = json.loads(typed[name])
    return values


def _execute(path: Path, module: str | None) -> dict[str, Any]:
    """Run the file as far as its `nova.connect()`, if it has one, and return what it has defined."""
    importable = module and module not in ("__main__", SCRIPT)
    depth = (module or "").count(".") + (path.stem == "__init__") if importable else 0
    sys.path.insert(0, str(path.parents[depth]))
    script = types.ModuleType(SCRIPT)
    token = loading.set(True)
    try:
        if module and importable:
            return vars(importlib.import_module(module))
        from ray import cloudpickle

        script.__file__, sys.modules[SCRIPT] = str(path), script
        cloudpickle.register_pickle_by_value(script)  # no other process could import it
        exec(compile(path.read_bytes(), path, "exec"), vars(script))
    except Loaded:
        pass
    except NovaError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise UsageError(f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from None
    finally:
        loading.reset(token)
    return vars(script)
