"""`nova init`: finds the providers within reach, and writes a settings file to start from."""

import os
from pathlib import Path

from nova_actors.errors import NovaError, UsageError
from nova_actors.models.local.weights import EMBEDDED
from nova_actors.models.spec import ENDPOINTS, ModelSpec

TEMPLATE = Path(__file__).with_name("nova.example.toml")


def find_providers() -> dict[str, str]:
    """How each was found. No key is read out, and no hosted provider is contacted."""
    found = {"local": "downloaded" if EMBEDDED.path.exists() else f"a {EMBEDDED.gigabytes} GB download"}
    for provider, endpoint in ENDPOINTS.items():
        if names := [name for name in (endpoint.key_variable, endpoint.url_variable) if os.environ.get(name)]:
            found[provider] = f"{' and '.join(names)} {'are' if len(names) > 1 else 'is'} set"
    if "ollama" not in found:
        try:
            ModelSpec("ollama", "any").prepare({})
            found["ollama"] = "it is running on this machine"
        except NovaError:
            pass
    return found


def write_settings(project: Path) -> Path:
    path = project / "nova.toml"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(TEMPLATE.read_text("utf-8"))
    except FileExistsError:
        raise UsageError(f"{path} already exists, and was left as it is. Edit it, or move it away first.") from None
    return path
