"""Model specs such as `local` and `openai:NAME`, and what can be expected of the model behind one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nova_actors.errors import ModelUnavailable, UsageError
from nova_actors.models.local.weights import EMBEDDED, ensure_weights
from nova_actors.models.reach import check_reachable

KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
PROVIDER_VARIABLES = (*KEY_VARIABLES, "OPENAI_BASE_URL")
OPENAI_URL = "https://api.openai.com/v1"
SMALL_MODEL_BYTES = 1.5e9


@dataclass(frozen=True)
class ModelSpec:
    provider: Literal["local", "openai"]
    name: str
    """For `local`, the path of a GGUF file, or nothing for the embedded model."""

    @classmethod
    def parse(cls, text: str) -> "ModelSpec":
        provider, _, name = (part.strip() for part in text.partition(":"))
        match provider.lower():
            case "local" if not name:
                return cls("local", "")
            case "local":
                if not (path := Path(name).expanduser()).is_file():
                    raise UsageError(f"There is no model file {path}. Give the path of a GGUF file.")
                return cls("local", str(path.absolute()))
            case "openai" if name:
                return cls("openai", name)
        raise UsageError(f"Unknown model {text!r}. Use local, local:PATH.gguf or openai:NAME.")

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.name else self.provider

    @property
    def small(self) -> bool:
        """Whether the model needs a short prompt about one function, and its reply begun for it."""
        return self.provider == "local" and (not self.name or Path(self.name).stat().st_size < SMALL_MODEL_BYTES)

    @property
    def window(self) -> int:
        """The tokens that one call may hold. For a server this is an assumption, on the safe side."""
        return 32_000 if self.provider != "local" else 4096 if self.small else 8192

    @property
    def concurrency(self) -> int:
        return 1 if self.provider == "local" else 256

    def prepare(self, env: Mapping[str, str]) -> None:
        """Fetch the model or check that its server answers, at no cost in tokens."""
        if self.provider == "openai":
            check_reachable(openai_url(env), "OPENAI_BASE_URL", "Start the model's server, or correct its URL.")
        elif not self.name:
            ensure_weights(EMBEDDED)


def run_settings(model: str | None, budget: int | None) -> dict[str, Any]:
    """Those of the two that are given, checked."""
    if budget is not None and not (isinstance(budget, int) and budget > 0):
        raise UsageError(f"The budget is {budget!r}. Give a whole number of tokens, above 0.")
    return {
        name: value for name, value in [("model", model and str(ModelSpec.parse(model))), ("budget", budget)] if value
    }


def openai_url(env: Mapping[str, str]) -> str:
    if not (url := env.get("OPENAI_BASE_URL", "").strip()) and not env.get("OPENAI_API_KEY"):
        raise ModelUnavailable("Set OPENAI_API_KEY, or OPENAI_BASE_URL for a compatible server.")
    return url or OPENAI_URL
