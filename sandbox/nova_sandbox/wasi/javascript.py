"""Runs one JavaScript module on QuickJS, itself on wasmtime. The launcher forks before it calls this."""

import asyncio
import posixpath
import re
import sys
from pathlib import Path
from typing import Any

import quickjs_rs
import wasmtime

GLOBALS = Path(__file__).with_name("globals.js").read_text()
# QuickJS reports no rejection that nothing handles. Most would come from a closing `main()`.
FINAL_CALL = re.compile(r"(?m)^\w+\(\);?\s*\Z")


class Runner:
    def __init__(self) -> None:
        with quickjs_rs.Runtime() as runtime:
            runtime.new_context().eval(GLOBALS)  # compiles the engine, once for all jobs

    def run(self, order: dict[str, Any]) -> int:
        try:
            asyncio.run(_evaluate(order))
        except wasmtime.Trap as trap:
            _write(2, f"The sandbox stopped the program: {str(trap).strip().splitlines()[-1].strip()}\n")
            return 1
        except Exception as error:
            _write(2, f"{error}\n{getattr(error, 'stack', None) or ''}".strip() + "\n")
            return 1
        return 0


async def _evaluate(order: dict[str, Any]) -> None:
    work = Path(order["scratch"], "work")

    def resolve(importer: str, name: str) -> str | None:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), name))
        return path if name.startswith(".") and not path.startswith(("../", "/")) else None

    def load(path: str) -> str | None:
        return (work / path).read_text("utf-8-sig", "replace") if (work / path).is_file() else None

    async def sleep(milliseconds: float) -> None:
        await asyncio.sleep(milliseconds / 1000)

    runtime = quickjs_rs.Runtime(memory_limit=None)  # it does not hold for typed arrays; the watchdog does
    runtime.set_module_loader(normalize=resolve, load=load)
    context = runtime.new_context(timeout=sys.maxsize)  # the launcher keeps the time
    context.register("__write", _write)
    context.register("__sleep", sleep)
    context.eval(GLOBALS)
    await context.eval_async(
        FINAL_CALL.sub(r"await \g<0>", order["guest"]["args"][0]), module=True, filename="main.mjs"
    )
    await context.eval_async("await __runTimers()")


def _write(stream: int, text: str) -> None:
    with open(2 if stream == 2 else 1, "wb", closefd=False) as file:
        file.write(text.encode(errors="replace"))
