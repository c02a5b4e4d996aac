"""nova-ray: teams of LLM agents and durable workflows on Ray."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nova_actors.agents.definition import Agent as Agent
    from nova_actors.errors import BadOutput as BadOutput
    from nova_actors.errors import Declined as Declined
    from nova_actors.errors import JournalDamaged as JournalDamaged
    from nova_actors.errors import ModelError as ModelError
    from nova_actors.errors import NovaError as NovaError
    from nova_actors.errors import Permanent as Permanent
    from nova_actors.errors import Rejected as Rejected
    from nova_actors.errors import ReplyCut as ReplyCut
    from nova_actors.errors import RunCancelled as RunCancelled
    from nova_actors.errors import RunFailed as RunFailed
    from nova_actors.errors import RunPaused as RunPaused
    from nova_actors.errors import UsageError as UsageError
    from nova_actors.history.runs import Runs as Runs
    from nova_actors.models.calls import Message as Message
    from nova_actors.models.calls import Reply as Reply
    from nova_actors.models.conversation import repeatable as repeatable
    from nova_actors.models.scripted import ScriptedModel as ScriptedModel
    from nova_actors.models.scripted import ToolUse as ToolUse
    from nova_actors.models.settings import ModelSettings as ModelSettings
    from nova_actors.teamwork.debate import debate as debate
    from nova_actors.teamwork.swarm import swarm as swarm
    from nova_actors.teamwork.team import Team as Team
    from nova_actors.workflow.context import Context as Context
    from nova_actors.workflow.context import together as together
    from nova_actors.workflow.graph import Workflow as Workflow
    from nova_actors.workflow.runtime import Run as Run
    from nova_actors.workflow.runtime import Runtime as Runtime
    from nova_actors.workflow.state import append as append
    from nova_actors.workflow.state import merge as merge
    from nova_memory.entries import Entry as Entry
    from nova_memory.entries import Rule as Rule
    from nova_memory.errors import MemoryStoreError as MemoryStoreError
    from nova_ray.agents import load_agents as load_agents
    from nova_ray.flowfile.loader import load_workflow as load_workflow
    from nova_ray.library import connect as connect
    from nova_ray.memories import Memory as Memory
    from nova_sandbox.jobs import Denied as Denied
    from nova_sandbox.jobs import Limits as Limits
    from nova_sandbox.jobs import SandboxError as SandboxError
    from nova_sandbox.sandbox import Sandbox as Sandbox

# Names load on first use: Ray alone would add half a second to `nova runs`.
_MODULES = {
    "nova_actors.agents.definition": ("Agent",),
    "nova_actors.teamwork.debate": ("debate",),
    "nova_actors.teamwork.swarm": ("swarm",),
    "nova_actors.teamwork.team": ("Team",),
    "nova_actors.models.conversation": ("repeatable",),
    "nova_ray.agents": ("load_agents",),
    "nova_actors.errors": (
        "BadOutput",
        "Declined",
        "JournalDamaged",
        "ModelError",
        "NovaError",
        "Permanent",
        "Rejected",
        "ReplyCut",
        "RunCancelled",
        "RunFailed",
        "RunPaused",
        "UsageError",
    ),
    "nova_actors.history.runs": ("Runs",),
    "nova_ray.memories": ("Memory",),
    "nova_memory.entries": ("Entry", "Rule"),
    "nova_memory.errors": ("MemoryStoreError",),
    "nova_actors.models.calls": ("Message", "Reply"),
    "nova_actors.models.scripted": ("ScriptedModel", "ToolUse"),
    "nova_actors.models.settings": ("ModelSettings",),
    "nova_ray.library": ("connect",),
    "nova_actors.workflow.context": ("Context", "together"),
    "nova_actors.workflow.graph": ("Workflow",),
    "nova_actors.workflow.runtime": ("Run", "Runtime"),
    "nova_actors.workflow.state": ("append", "merge"),
    "nova_ray.flowfile.loader": ("load_workflow",),
    "nova_sandbox.jobs": ("Denied", "Limits", "SandboxError"),
    "nova_sandbox.sandbox": ("Sandbox",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'nova_ray' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)
