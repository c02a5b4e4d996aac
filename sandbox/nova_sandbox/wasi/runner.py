"""Runs one job in a new instance of the guest. The launcher forks before it calls this."""

import json
import os
from typing import Any

import wasmtime
from wasmtime.component import Component, Linker

from nova_sandbox.wasi.engine import new_engine

TRAPPED = 134
EXITED = "Exited with i32 exit status "


class Runner:
    def __init__(self, image: str) -> None:
        self._engine = new_engine()
        self._component = Component.deserialize_file(self._engine, image)
        self._linker = Linker(self._engine)
        self._linker.add_wasip2()
        self._events = ""
        with self._linker.root() as root:
            root.add_func("report", self._report)

    def _report(self, _store: object, event: str) -> None:
        with open(self._events, "ab") as channel:
            channel.write(event.encode() + b"\n")

    def run(self, order: dict[str, Any]) -> int:
        self._events = os.path.join(order["scratch"], "events")
        wasi = wasmtime.WasiConfig()
        wasi.inherit_stdout()
        wasi.inherit_stderr()
        for name in ("work", "tmp"):
            wasi.preopen_dir(os.path.join(order["scratch"], name), f"/{name}")
        store = wasmtime.Store(self._engine)
        store.set_wasi(wasi)
        store.set_limits(memory_size=order["limits"]["memory_bytes"])
        try:
            run = self._linker.instantiate(store, self._component).get_func(store, "run")
            assert run
            return int(run(store, json.dumps(order["guest"])))
        except Exception as trap:
            cause = str(trap).strip().splitlines()[-1].strip()
            if cause.startswith(EXITED):
                return int(cause.removeprefix(EXITED))
            os.write(2, f"\nThe sandbox stopped the program: {cause}\n".encode())
            return TRAPPED
