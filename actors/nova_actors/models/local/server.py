"""Serves a GGUF model on loopback, in a process that ends when its parent does."""

import asyncio
import json
import os
import secrets
import sys
from dataclasses import dataclass

from nova_actors.errors import ModelUnavailable


@dataclass(frozen=True)
class LocalServer:
    url: str
    key: str
    process: asyncio.subprocess.Process


async def start_server(path: str, window: int) -> LocalServer:
    key = secrets.token_urlsafe(32)
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        # Threads that spin while they wait run at a fifth of the speed once another process is busy.
        env={"GOMP_SPINCOUNT": "30000", **os.environ},
    )
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps({"path": path, "window": window, "key": key}).encode() + b"\n")
    if not (address := (await process.stdout.readline()).decode().strip()):
        raise ModelUnavailable(f"{path} does not load as a GGUF chat model. Check the file and the free memory.")
    return LocalServer(f"{address}/v1", key, process)


def _serve(path: str, window: int, key: str) -> None:
    import psutil
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    # One slot. On a CPU the prompt costs most, and the calls of a swarm share it only if they take turns.
    params.n_ctx, params.n_parallel = window, 1
    cores = psutil.cpu_count(logical=False) or 1
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else cores  # a container may get fewer
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores, allowed)
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slower on a CPU
    params.api_keys = [key]
    params.cors_origins = "http://127.0.0.1"
    params.ui = params.endpoint_slots = False
    params.cache_ram_mib = 0
    params.verbosity = 1
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve(**json.loads(sys.stdin.readline()))
