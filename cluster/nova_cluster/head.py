"""A one-node Ray that takes work before its dashboard is up, which halves the wait on two cores.

`ray.init` offers no way to do that, so this builds on Ray's `Node` class.
"""

import contextlib
import os
import resource
import select
import site
import socket
from pathlib import Path
from typing import Any

from ray._private.node import Node
from ray._private.parameter import RayParams

OBJECT_STORE_BYTES = 1024**3  # Ray's default is 30% of the machine's memory; beyond this it spills to disk
DASHBOARD_DELAY_SECONDS = 15
SETTINGS: dict[str, Any] = {
    "enable_worker_prestart": True,
    "prestart_worker_first_driver": False,
    "worker_niceness": 0,  # by default the dashboard would get the CPU ahead of the work
}


class Head(Node):
    def __init__(self, folder: str) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):  # each model call in flight holds a socket
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
        self._door = socket.create_server(("127.0.0.1", 0))
        port = self._door.getsockname()[1]
        self.dashboard, self._folder = f"http://127.0.0.1:{port}", folder
        params = RayParams(
            resources={"sandbox": 1000},
            object_store_memory=OBJECT_STORE_BYTES,
            temp_dir=folder,
            dashboard_host="127.0.0.1",
            dashboard_port=port,
            include_dashboard=True,
            no_monitor=True,
            include_log_monitor=False,  # type: ignore[arg-type]
            dashboard_agent_listen_port=0,
            _system_config=SETTINGS,
        )
        super().__init__(params, head=True, shutdown_at_exit=False, spawn_reaper=False, ray_init_cluster=True)

    def start_api_server(self, **_: Any) -> None:
        """Put off until `start_dashboard`."""

    def start_dashboard(self) -> None:
        """At the first visit, or once the run has lasted: starting it costs a short run a fifth of its time."""
        with self._door:
            select.select([self._door], [], [], DASHBOARD_DELAY_SECONDS)
        # The dashboard asks cloud metadata services where it runs, unless its HOME holds this file.
        Path(self._folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=self._folder)
        os.chdir(self._folder)  # it runs `python -c`, which would import from the user's repository
        os.nice(5)
        super().start_api_server(include_dashboard=True, raise_on_failure=False)
