"""A node of Ray. A head takes work before its dashboard is up, which halves the wait on two cores.

`ray.init` and `ray start` offer no way to do that, so this builds on Ray's `Node` class.
"""

import os
import select
import site
import socket
from pathlib import Path
from typing import Any

from ray._private import node, services, utils
from ray._private.parameter import RayParams

OBJECT_STORE_BYTES = 1024**3  # Ray's default is 30% of the machine's memory; beyond this it spills to disk
DASHBOARD_DELAY_SECONDS = 15
SETTINGS: dict[str, Any] = {
    "enable_worker_prestart": True,
    "prestart_worker_first_driver": False,
    "worker_niceness": 0,  # by default the dashboard would get the CPU ahead of the work
    # The journal has the history. Ray's defaults let the dashboard's keep growing in a server that stays up.
    "task_events_max_num_task_in_gcs": 5000,
    "task_events_max_dropped_task_attempts_tracked_per_job_in_gcs": 5000,
}


class Node(node.Node):
    def __init__(self, folder: str, **options: Any) -> None:
        """`options` are Ray's own. With a `gcs_address` the node joins that head, and otherwise it is one."""
        self._folder, self.dashboard = folder, ""
        self.is_private = not options.keys() & {"gcs_address", "node_ip_address"}
        if head := options.get("gcs_address"):
            options.setdefault("node_ip_address", services.get_node_ip_address(head))
        else:
            host = options.get("node_ip_address", "127.0.0.1")
            self._door = socket.create_server((host, options.get("dashboard_port", 0)))
            self.dashboard = f"http://{host}:{(port := self._door.getsockname()[1])}"
            options |= {"dashboard_host": host, "dashboard_port": port, "include_dashboard": True}
            options |= {"no_monitor": True, "_system_config": SETTINGS}
        options |= {"object_store_memory": OBJECT_STORE_BYTES, "temp_dir": folder, "dashboard_agent_listen_port": 0}
        params = RayParams(include_log_monitor=not self.is_private, **options)  # type: ignore[arg-type]
        super().__init__(
            params, head=not head, shutdown_at_exit=False, spawn_reaper=False, ray_init_cluster=self.is_private
        )
        utils.write_ray_address(self.gcs_address, folder)  # or a job would join whichever Ray it finds on the machine

    def start_api_server(self, **_: Any) -> None:
        """Put off until `start_dashboard`."""

    def start_dashboard(self) -> None:
        """A private Ray waits for a visit, or for the run to last: this costs a short run a fifth of its time."""
        with self._door:
            select.select([self._door], [], [], DASHBOARD_DELAY_SECONDS * self.is_private)
        # The dashboard asks cloud metadata services where it runs, unless its HOME holds this file.
        Path(self._folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=self._folder)
        os.chdir(self._folder)  # it runs `python -c`, which would import from the user's repository
        os.nice(5 * self.is_private)
        super().start_api_server(include_dashboard=True, raise_on_failure=not self.is_private)

    def is_lost(self) -> bool:
        """A raylet exits when it has been cut off for long enough to be given up."""
        return any(kind in ("raylet", "gcs_server") for kind, _ in self.dead_processes())  # type: ignore[no-untyped-call]
