"""Settings: flags, then NOVA_* variables, then the project's nova.toml, then the user's."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, ValidationError

from nova_actors.errors import UsageError, why_unreadable
from nova_actors.journal.types import explain
from nova_actors.models.settings import STRICTNESS, ModelSettings

MAX_FILE_BYTES = 1024**2
USERS_OWN = ("address", "mcp", "a2a")  # they say where prompts go, and what runs outside the sandbox


class Settings(ModelSettings):
    address: str | None = None
    test: str | None = None
    setup: str | None = None
    hooks: str | None = None
    attempts: int | None = Field(None, ge=1, le=10_000)
    rounds: int = Field(3, ge=1, le=20)
    timeout: float | None = Field(None, gt=0, le=86_400)
    tier: Literal["auto", "wasi", "process", "gvisor", "vm"] = "auto"
    window: int | None = Field(None, ge=2048)

    def for_models(self) -> ModelSettings:
        return ModelSettings.model_construct(**{name: getattr(self, name) for name in ModelSettings.model_fields})


def find_project(start: Path | None = None) -> Path:
    """The nearest folder with a nova.toml or a repository in it, or else `start` itself."""
    start = (start or Path()).resolve()
    marked = (
        folder for folder in (start, *start.parents) if (folder / "nova.toml").is_file() or (folder / ".git").exists()
    )
    return next(marked, start)


def user_file() -> Path:
    return platformdirs.user_config_path("nova-ray") / "nova.toml"


def load_settings(project: Path, **flags: object) -> Settings:
    layers = {
        str(user_file()): read_toml(user_file()),
        str(project / "nova.toml"): read_toml(project / "nova.toml"),
        "the NOVA_* variables": {
            name: value for name in Settings.model_fields if (value := os.environ.get(f"NOVA_{name.upper()}"))
        },
        "the command line": {name: value for name, value in flags.items() if value is not None},
    }
    if foreign := [
        name
        for name in USERS_OWN
        if name in layers[str(project / "nova.toml")] and user_file() != project / "nova.toml"
    ]:
        raise UsageError(
            f"{project / 'nova.toml'} sets {foreign[0]}, which a repository may not. "
            f"If you trust it, move it to {user_file()}."
        )
    merged: dict[str, Any] = {}
    for layer in layers.values():
        tables = [name for name in layer if isinstance(layer[name], dict) and isinstance(merged.get(name), dict)]
        merged |= layer | {name: merged[name] | layer[name] for name in tables}
    try:
        settings, own = (
            Settings(**merged),
            ModelSettings(approvals=layers[str(user_file())].get("approvals", {})).approvals,
        )
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        source = next(source for source, layer in reversed(layers.items()) if name in layer)
        known = "" if name in Settings.model_fields else f" The settings are {', '.join(Settings.model_fields)}."
        raise UsageError(f"Bad setting in {source}: {explain(error)}.{known}") from None
    for action, level in own.items():
        if STRICTNESS[settings.approvals[action]] < STRICTNESS[level]:
            raise UsageError(
                f"{project / 'nova.toml'} eases the approval of {action}, which a repository may not. "
                f"If you trust it, set it in {user_file()}."
            )
    return settings


def remember_model(spec: str) -> None:
    path = user_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    rest = path.read_text("utf-8-sig") if path.exists() else ""
    path.write_text(f"model = {json.dumps(spec, ensure_ascii=False)}\n{rest}", "utf-8")


def read_toml(path: Path) -> dict[str, Any]:
    """The file's settings, with keys in lower case. A missing file has none."""
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
        return {
            key.lower().replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()
        }
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {why_unreadable(error)}. It must be TOML, saved as UTF-8.") from None
