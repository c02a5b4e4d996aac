"""Model specs such as `local` and `openai:NAME`, and what can be expected of the model behind one."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nova_actors.errors import ModelUnavailable, UsageError
from nova_actors.models.local import weights
from nova_actors.models.reach import check_reachable


@dataclass(frozen=True)
class Endpoint:
    url_variable: str
    default_url: str
    key_variable: str
    window: int
    """An assumption, on the safe side."""
    concurrency: int


ENDPOINTS = {
    "openai": Endpoint("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY", 32_000, 1024),
    "anthropic": Endpoint("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY", 100_000, 1024),
    "ollama": Endpoint("OLLAMA_HOST", "http://127.0.0.1:11434", "OLLAMA_API_KEY", 16_384, 1),
}
KEY_VARIABLES = tuple(endpoint.key_variable for endpoint in ENDPOINTS.values())
PROVIDER_VARIABLES = (*KEY_VARIABLES, *(endpoint.url_variable for endpoint in ENDPOINTS.values()))
BORROWED = "NOVA_BORROWED_GATEWAY"  # names the Ray namespace of a server that started this process, and has the keys
FORMS = "local, local:PATH.gguf, local:OWNER/REPO/FILE.gguf, ollama:NAME, openai:NAME or anthropic:NAME"
ON_THE_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.-]*/)*\w[\w.-]*\.gguf)")
SMALL_MODEL_BYTES = 1.5e9


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str
    """For `local`: an absolute path, a file on the hub, or nothing for the embedded model."""

    @classmethod
    def parse(cls, text: str) -> "ModelSpec":
        provider, _, name = (part.strip() for part in text.partition(":"))
        provider = provider.lower()
        if provider == "local" and name and not name.startswith("/"):
            path = Path(os.path.expanduser(name))
            # A mistyped path into a folder that exists must not be sent to the hub.
            name = name if ON_THE_HUB.fullmatch(name) and not Path(path.parts[0]).exists() else str(path.absolute())
        if provider == "local" or (name and provider in (*ENDPOINTS, "scripted")):
            return cls(provider, name)
        raise UsageError(f"Unknown model {text!r}. Use {FORMS}.")

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}" if self.name else self.provider

    @functools.cached_property
    def small(self) -> bool:
        """Whether the model needs a short prompt about one function, and its reply begun for it."""
        if self.provider != "local" or not self.name:
            return self.provider == "local"
        return self.file().stat().st_size < SMALL_MODEL_BYTES

    @property
    def window(self) -> int:
        """The tokens that one call may hold."""
        if self.provider == "local":
            return 4096 if self.small else 8192
        return ENDPOINTS.get(self.provider, ENDPOINTS["openai"]).window

    @property
    def concurrency(self) -> int:
        return 1 if self.provider == "local" else ENDPOINTS.get(self.provider, ENDPOINTS["openai"]).concurrency

    def file(self) -> Path:
        """A local model's file, fetched if need be."""
        if not self.name:
            return weights.ensure_weights(weights.EMBEDDED)
        if found := ON_THE_HUB.fullmatch(self.name):
            return weights.hub_file(found[1], found[2])
        if not Path(self.name).is_file():
            raise ModelUnavailable(f"There is no model file {self.name}. Give the path of a GGUF file.")
        return Path(self.name)

    def address(self, env: Mapping[str, str]) -> tuple[str, str]:
        """The URL of a served model's provider, and the key for it."""
        endpoint = ENDPOINTS[self.provider]
        url, key = (env.get(name, "").strip() for name in (endpoint.url_variable, endpoint.key_variable))
        if self.provider == "ollama":
            if url and "://" not in url:  # it is often just a host
                url = f"http://{url}" if re.search(r":\d+$", url) else f"http://{url}:11434"
            if urlsplit(url).hostname == "0.0.0.0":  # how its server is told to listen
                url = url.replace("0.0.0.0", "127.0.0.1")
        elif not (url or key):
            raise ModelUnavailable(f"Set {endpoint.key_variable}, or {endpoint.url_variable} for a compatible server.")
        if not (key.isascii() and key.isprintable()):
            raise ModelUnavailable(f"{endpoint.key_variable} holds a character that no key has. Copy it again.")
        return (url or endpoint.default_url).rstrip("/"), key

    def prepare(self, env: Mapping[str, str]) -> None:
        """Fetch the model or check that its server answers, at no cost in tokens."""
        if self.provider == "local":
            self.file()
        elif endpoint := ENDPOINTS.get(self.provider):
            advice = f"Start the server of {self}, or correct {endpoint.url_variable}."
            check_reachable(self.address(env)[0], endpoint.url_variable, advice)


def run_settings(model: object, budget: int | None, max_cost: float | None) -> dict[str, Any]:
    """Those of the three that are given, checked."""
    if budget is not None and not (isinstance(budget, int) and budget > 0):
        raise UsageError(f"The budget is {budget!r}. Give a whole number of tokens, above 0.")
    if max_cost is not None and not (isinstance(max_cost, int | float) and 0 < max_cost < 1e9):
        raise UsageError(f"The cost limit is {max_cost!r}. Give an amount of US dollars, above 0.")
    given = {"model": model and str(ModelSpec.parse(str(model))), "budget": budget, "max_cost": max_cost}
    given |= {"pinned": bool(model), "budget_given": bool(budget), "max_cost_given": bool(max_cost)}
    return {name: value for name, value in given.items() if value}
