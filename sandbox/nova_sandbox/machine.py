"""What a hac.toml says. Plain dataclasses, so that a job can carry them without importing a validator."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from annotated_types import Interval, MinLen

Location = Annotated[str, MinLen(1)]


class Table:
    __pydantic_config__: ClassVar = {"extra": "forbid", "strict": True}


@dataclass(frozen=True)
class Identity(Table):
    name: str = "sandbox"
    provider: Literal["qemu", "qemu-kvm", "qemu-tcg"] = "qemu"
    """`qemu` takes KVM where it works, and emulates elsewhere. The others insist on one of the two."""


@dataclass(frozen=True)
class Resources(Table):
    vcpus: Annotated[int, Interval(ge=1, le=255)] = 1
    memory_mb: Annotated[int, Interval(ge=256)] = 1280
    disk_mb: Annotated[int, Interval(ge=1)] = 256


@dataclass(frozen=True)
class Boot(Table):
    kernel_path: Location | None = None
    rootfs_path: Location | None = None


@dataclass(frozen=True)
class Network(Table):
    enabled: bool = False


@dataclass(frozen=True)
class Drive(Table):
    path: Location
    read_only: bool = True


@dataclass(frozen=True)
class Config(Table):
    vm: Identity = Identity()
    resources: Resources = Resources()
    boot: Boot = Boot()
    network: Network = Network()
    drives: tuple[Drive, ...] = ()
    metadata: dict[str, str | int | bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Machine:
    """A configuration whose paths are absolute and hold no links, and the project that may show its own files."""

    config: Config = field(default_factory=Config)
    project: str = ""

    def describe(self) -> dict[str, object]:
        """The policy's `input.vm`."""
        config = self.config
        return {
            **vars(config.vm),
            **vars(config.resources),
            "project": self.project,
            "metadata": config.metadata,
            "reads": [*filter(None, vars(config.boot).values()), *(d.path for d in config.drives if d.read_only)],
            "writes": [drive.path for drive in config.drives if not drive.read_only],
        }
