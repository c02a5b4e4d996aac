"""Opens a runtime. A module of its own, so that Ray starts while the rest is still being imported."""

import contextvars
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nova_actors.errors import UsageError
from nova_actors.journal.store import Store
from nova_actors.models.settings import ModelSettings
from nova_actors.models.spec import KEY_VARIABLES
from nova_cluster.local import ClusterError, LocalRay, join

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime

# What workers start with. The last two are among what Ray imports in each.
ACTORS = (
    "nova_actors.workflow.owner",
    "nova_actors.teamwork.swarm",
    "aiohttp",
    "cryptography.hazmat.primitives.asymmetric.ed25519",
    "starlette.requests",
    "pydantic.v1",
)

loading = contextvars.ContextVar("loading", default=False)
"""Set while a command reads a script for its workflow."""


class Loaded(BaseException):
    """Ends such a script where it would begin to run the workflow itself."""


def connect(
    address: str | None,
    home: str | Path | None,
    project: Path,
    settings_of: Callable[[Path], ModelSettings],
    echo: bool,
    preload: Sequence[str],
) -> "Runtime":
    if loading.get():
        raise Loaded
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise UsageError("This process is already connected to Ray. Close that connection first.")
    store = Store(home)
    store.create()
    local = None if address else LocalRay(store.home / "ray-token", KEY_VARIABLES, [*ACTORS, *preload])
    try:
        from nova_actors.workflow.runtime import Runtime

        if local:
            local.join()
            if echo:
                local.echo.start()
        elif address:
            join(address, echo=echo)
        return Runtime(store, local, project, settings_of)
    except BaseException as error:
        if "ray" in sys.modules:
            sys.modules["ray"].shutdown()
        if local:
            local.stop()
        if isinstance(error, ClusterError):
            raise UsageError(str(error)) from None
        raise
