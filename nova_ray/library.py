"""`nova.connect`: a runtime that follows the project's settings, as the commands do."""

from pathlib import Path
from typing import TYPE_CHECKING

from nova_actors.models.settings import ModelSettings
from nova_actors.workflow import connect as connection
from nova_ray.settings import find_project, load_settings

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime


def connect(
    address: str | None = None,
    *,
    home: str | Path | None = None,
    project: str | Path | None = None,
    settings: ModelSettings | None = None,
    echo: bool = True,
) -> "Runtime":
    """Start a private local Ray, or join the cluster at `address`.

    Runs are stored under `home`. `project` is the folder whose `nova.toml`, budgets and cache apply; by
    default, the one around the current folder. With `echo`, what steps print is shown here.
    """
    folder = Path(project).resolve() if project else find_project()

    def settings_of(project: Path) -> ModelSettings:
        return settings or load_settings(project).for_models()

    settings_of(folder)  # a bad file is reported before Ray starts
    return connection.connect(address, home, folder, settings_of, echo, ["nova_ray.cascade.workflow"])
