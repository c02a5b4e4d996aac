"""Finds paired devices on the local network by multicast DNS, where the user has turned that on."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from nova_ray.sync.pairing import own_hosts

if TYPE_CHECKING:
    from zeroconf.asyncio import AsyncZeroconf

KIND = "_nova-sync._tcp.local."


class Discovery:
    def __init__(self, device: str, found: Callable[[str, str, int], None]) -> None:
        self._device, self._found = device, found
        self._zeroconf: AsyncZeroconf | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    async def set(self, port: int | None) -> None:
        """Announce this port, and listen for others. With none, do neither."""
        if self._zeroconf and not port:
            zeroconf, self._zeroconf = self._zeroconf, None
            await zeroconf.async_close()
        elif port and not self._zeroconf:
            from zeroconf import IPVersion, ServiceInfo
            from zeroconf.asyncio import AsyncZeroconf

            self._zeroconf = AsyncZeroconf(ip_version=IPVersion.V4Only)
            await self._zeroconf.async_add_service_listener(KIND, self)  # type: ignore[arg-type]
            own = ServiceInfo(
                KIND, f"{self._device}.{KIND}", port, parsed_addresses=own_hosts(), server=f"{self._device}.local."
            )
            self._start(self._zeroconf.async_register_service(own, cooperating_responders=True))

    def _start(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _look_up(self, name: str) -> None:
        if self._zeroconf and (service := await self._zeroconf.async_get_service_info(KIND, name)) and service.port:
            for host in service.parsed_addresses():
                self._found(name.partition(".")[0], host, service.port)

    def add_service(self, _zeroconf: object, _kind: str, name: str) -> None:
        self._start(self._look_up(name))

    update_service = add_service

    def remove_service(self, *_: object) -> None:
        """An address that no longer answers does no harm."""
