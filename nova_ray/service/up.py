"""The process that `nova up` keeps: a Ray with warm actors, which takes the runs of other commands."""

import asyncio
import contextlib
import dataclasses
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from filelock import FileLock, Timeout

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.disk import write_whole
from nova_actors.journal.store import Store
from nova_actors.models.spec import PROVIDER_VARIABLES, ModelSpec
from nova_ray.agents import usual_actors
from nova_ray.launch import OURS, Launch, is_program
from nova_ray.library import connect
from nova_ray.service import door
from nova_ray.service.hub import Hub
from nova_ray.service.orders import Errand
from nova_ray.service.view import View
from nova_ray.settings import find_project, load_settings

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime

# What the actors read, and so cannot differ from one command to the next.
FIXED = re.compile(
    "|".join(
        [
            *PROVIDER_VARIABLES,
            "NOVA_CACHE",
            "NOVA_SIGNING_KEY",
            "OTEL_.*",
            "HOME",
            "XDG_(CONFIG|CACHE)_HOME",
            "GIT_(AUTHOR|COMMITTER|CONFIG).*",
        ]
    )
    + "|(?i:(https?|all|no)_proxy)|SSL_CERT_.*"
)
MAX_MESSAGE_BYTES = 64 * 1024**2


class Declined(Exception):
    pass


class Keeper:
    def __init__(self, runtime: "Runtime", env: dict[str, str]) -> None:
        self._hub, self._env = Hub(View(runtime.store, [Path("/")]), lambda: runtime, "up"), env
        self._preparing, self._code = threading.Lock(), _code_stamp()
        self.stopping = asyncio.Event()

    async def visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def tell(message: door.Message) -> None:
            writer.write(json.dumps(message).encode() + b"\n")
            await writer.drain()

        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            message = json.loads(await reader.readline() or "{}")
            try:
                if "errand" in message:
                    await self._run(message, reader, tell)
            except Declined as reason:
                await tell({"declined": str(reason)})
            except (NovaError, OSError) as error:
                await tell({"error": str(error), "is_usage": isinstance(error, UsageError | OSError)})
            await tell({"end": True})

    async def _run(self, message: door.Message, reader: asyncio.StreamReader, tell: Any) -> None:
        run_id = (errand := Errand.read(message["errand"])).run_id
        if not (launch := await asyncio.to_thread(self._prepare, errand, message)):
            await tell({})
            return

        async def stop_with_caller() -> None:
            with contextlib.suppress(ConnectionError):
                await reader.read()
            await self._hub.interrupt(run_id)

        going = await self._hub.begin(run_id, launch)
        watching = asyncio.create_task(stop_with_caller())
        try:
            with contextlib.suppress(ConnectionError):
                await tell({})
                async for document in self._hub.reports(run_id):
                    await tell(document)
            if error := await going:
                raise error
        finally:
            watching.cancel()

    def _prepare(self, errand: Errand, caller: door.Message) -> Launch | None:
        env = caller["env"]
        if differing := [
            name for name in env | self._env if FIXED.fullmatch(name) and env.get(name) != self._env.get(name)
        ]:
            raise Declined(f"{differing[0]} has changed since. To use it again: nova down && nova up")
        if (caller["python"], _code_stamp()) != (sys.prefix, self._code):
            raise Declined("that is another installation or version. To use it again: nova down && nova up")
        with self._preparing, _as_caller(env, caller["folder"]):
            if getattr(errand.order, "is_program", False) or (
                not errand.order and is_program(Store().load(errand.run_id))
            ):
                raise Declined("it may run your own Python, which needs your imports and variables")
            if (launch := errand.launch()) and launch.flags.model:  # which may be a path from the caller's folder
                flags = dataclasses.replace(launch.flags, model=str(ModelSpec.parse(launch.flags.model)))
                launch = dataclasses.replace(launch, flags=flags)
        if launch and (launch.settings.address or launch.settings.hooks or getattr(launch.state, "hooks", None)):
            raise Declined("it has hooks, or an address")
        return launch


@contextlib.contextmanager
def _as_caller(env: dict[str, str], folder: str) -> Iterator[None]:
    """Settings and Pythons are found by the caller's variables. Setting those would race with Ray's threads."""
    own = os.environ
    vars(os)["environ"] = env
    try:
        with contextlib.chdir(folder):
            yield
    finally:
        vars(os)["environ"] = own


def _code_stamp() -> int:
    return Path(__file__).stat().st_mtime_ns


async def _serve(runtime: "Runtime", env: dict[str, str], ready: Any) -> None:
    assert runtime.local
    keeper, path = Keeper(runtime, env), f"{runtime.local.keeper.folder}/door"  # which only this user can enter
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, keeper.stopping.set)
    server = await asyncio.start_unix_server(keeper.visit, path, limit=MAX_MESSAGE_BYTES)
    facts = {"socket": path, "pid": os.getpid(), "started": psutil.Process().create_time()}
    write_whole(door.sign(), json.dumps(facts := facts | {"dashboard": runtime.local.dashboard}).encode())
    try:
        with ready:
            json.dump(facts, ready)
        lost = asyncio.create_task(asyncio.to_thread(runtime.local.keeper.ends_within, None))
        lost.add_done_callback(lambda _: keeper.stopping.set())
        await keeper.stopping.wait()
    finally:
        door.sign().unlink()
        server.close()
        await asyncio.to_thread(runtime.close)


def main(model: str) -> None:
    ready, env = os.fdopen(os.dup(1), "w"), dict(os.environ)
    os.dup2(2, 1)
    project = find_project()
    settings = load_settings(project).for_models()
    os.chdir("/")
    os.environ["NOVA_HOME"] = str(door.sign().parent)
    try:
        with (
            FileLock(door.sign().with_suffix(".lock"), timeout=0),
            connect(project=project, settings=settings, echo=False) as runtime,
        ):
            sent = runtime.warm(usual_actors(project, ModelSpec.parse(model)), model, [*OURS.values()])
            runtime.owner.get(sent[1])
            with contextlib.suppress(NovaError):  # a run that needs the model will say what is wrong with it
                runtime.owner.get(sent[0])
            for name in (*OURS.values(), "nova_ray.cascade.service"):
                __import__(name)
            asyncio.run(_serve(runtime, env, ready))
    except (NovaError, Timeout) as error:
        with ready:
            json.dump(
                {"error": str(error) if isinstance(error, NovaError) else "Another `nova up` is starting."}, ready
            )


if __name__ == "__main__":
    main(sys.argv[1])
