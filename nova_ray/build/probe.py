"""Runs in the sandbox, as a script: calls functions, and prints a line for each result."""

import ast
import contextlib
import importlib
import io
import json
import os
import re
import sys
from typing import Any

MAX_LINES = 300_000  # unlike a time limit, this ends a call at the same place on every machine


def result_of(module: str, name: str, args: str) -> str:
    left = MAX_LINES

    def count(*_: Any) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise KeyboardInterrupt
        return count

    try:
        function, values = getattr(importlib.import_module(module), name), ast.literal_eval(args)
        sys.settrace(count)
        return re.sub(r" at 0x\w+", "", repr(function(*values)))[:2000]
    except BaseException as error:
        return "?" if isinstance(error, KeyboardInterrupt | ImportError) else f"!{type(error).__name__}"
    finally:
        sys.settrace(None)


def main(calls: list[list[str]]) -> None:
    sys.path += [os.path.abspath(folder) for folder in ("src", "lib")]
    for module, name, args in calls:
        with contextlib.redirect_stdout(io.StringIO()):
            result = result_of(module, name, args)
        print(f"\nprobe {json.dumps([f'{name}{args}', result])}", flush=True)
