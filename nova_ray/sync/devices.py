"""Which devices are trusted: those that this one paired with, those that they paired with, and so on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from nova_ray.sync.identity import id_of, key_in

MAX_DEVICES = 64


def _readable(certificate: str) -> str:
    key_in(certificate)
    return certificate


class Device(BaseModel):
    name: str = Field(min_length=1, max_length=100)
    certificate: Annotated[str, Field(max_length=4000), AfterValidator(_readable)]

    @property
    def id(self) -> str:
        return id_of(key_in(self.certificate))


class Revocation(BaseModel):
    device: str
    kept: dict[str, int]
    """The length of each of its logs at the time. What it had written until then stays."""


Statements = Callable[[Device], Iterable[tuple[int, Device | Revocation]]]
"""What a device's own log says about others, each with its place there."""


@dataclass
class Circle:
    devices: dict[str, Device] = field(default_factory=dict)
    """The revoked ones too."""
    revoked: dict[str, dict[str, int]] = field(default_factory=dict)

    def trusts(self, device: str) -> bool:
        return device in self.devices and device not in self.revoked

    def limit(self, log: str) -> float:
        """How much of this log may be taken in."""
        device, _, topic = log.partition(".")
        return (
            float("inf")
            if self.trusts(device)
            else self.revoked.get(device, {}).get(topic, 0) * (device in self.devices)
        )

    @classmethod
    def around(cls, own: Device, statements: Statements, revoked: dict[str, dict[str, int]]) -> "Circle":
        """Every revocation that is known counts, even one by a device that was itself revoked."""
        revoked = dict(revoked)
        for _ in range(2):  # first to find the revocations, then to leave out whom a revoked device added afterwards
            circle, queue = cls({own.id: own}, dict(revoked)), [own]
            for device in queue:
                for place, said in statements(device):
                    if isinstance(said, Revocation):
                        known = revoked.get(said.device, {})
                        revoked[said.device] = {t: max(n, known.get(t, 0)) for t, n in (known | said.kept).items()}
                        revoked.pop(own.id, None)
                    elif (
                        said.id not in circle.devices
                        and place < circle.limit(f"{device.id}.devices")
                        and len(queue) < MAX_DEVICES
                    ):
                        circle.devices[said.id] = said
                        queue.append(said)
        return circle
