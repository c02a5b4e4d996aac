"""Figures for Ray's metrics endpoint, where each name gets the prefix `ray_`."""

import functools
from typing import Any

DESCRIPTIONS = {
    "tokens": "Tokens that providers reported",
    "sandbox_jobs": "Sandbox jobs, by the limit that ended them",
    "sandbox_seconds": "Time spent in sandboxes",
}


def count(name: str, amount: float, **tags: str) -> None:
    if amount > 0:
        _counter(name, (*tags,)).inc(amount, {key: value or "none" for key, value in tags.items()})


@functools.cache
def _counter(name: str, keys: tuple[str, ...]) -> Any:
    from ray.util.metrics import Counter

    return Counter(f"nova_{name}", DESCRIPTIONS[name], keys)
