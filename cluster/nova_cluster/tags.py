"""How nodes say what they are for, and which of them the connected Ray has."""

from collections.abc import Iterable
from dataclasses import dataclass

SANDBOX = "sandbox"
SLOTS = 1000
ROLE = "nova.role"
OFF_SANDBOX_NODES = {ROLE: f"!{SANDBOX}"}
"""Keeps prompts, memories and users' steps off the nodes that run untrusted code."""


def sandbox_resources(tiers: Iterable[str] = ()) -> dict[str, int]:
    return dict.fromkeys([SANDBOX, *(f"{SANDBOX}-{tier}" for tier in tiers)], SLOTS)


@dataclass(frozen=True)
class Member:
    id: str
    alive: bool
    runs_agents: bool
    runs_sandboxes: bool
    tiers: frozenset[str]
    """Those that it is tagged with. With none, it runs whichever work there."""


def members() -> list[Member]:
    import ray

    found = []
    for node in ray.nodes():
        tiers = (name.removeprefix(f"{SANDBOX}-") for name in node["Resources"] if name.startswith(f"{SANDBOX}-"))
        is_apart = node["Labels"].get(ROLE) == SANDBOX
        tagged = is_apart or SANDBOX in node["Resources"]
        found.append(Member(node["NodeID"], node["Alive"], not is_apart, tagged, frozenset(tiers)))
    return found


def preferring(node: str) -> dict[str, object]:
    """Ray's options for an actor on that node or, once it is lost, on any other that runs agents."""
    return {"label_selector": {"ray.io/node-id": node}, "fallback_strategy": [{"label_selector": OFF_SANDBOX_NODES}]}


def autoscaler_offers(resource: str) -> bool:
    from ray._private.state import state

    return bool((state.get_max_resources_from_cluster_config() or {}).get(resource))
