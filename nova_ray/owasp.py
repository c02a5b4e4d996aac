"""The live settings against the OWASP Top 10 for LLM Applications, 2026 edition."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from nova_actors.models.spec import ENDPOINTS, ModelSpec
from nova_actors.oversight import otlp
from nova_ray.cascade.approvals import ACTIONS
from nova_ray.settings import load_settings
from nova_sandbox.policy import read_rules, user_folder


@dataclass(frozen=True)
class Risk:
    id: str
    name: str
    findings: list[str]
    """What in the settings weakens the defence."""
    covered: str
    not_covered: str


def assess(project: Path) -> list[Risk]:
    settings = load_settings(project)
    specs = (settings.default_model, *settings.fast, *settings.standard, *settings.strong, *settings.fallbacks)
    models, approvals = (
        {ModelSpec.parse(spec) for spec in specs},
        settings.approvals,
    )
    urls = {
        e.url_variable: os.environ.get(e.url_variable)
        for name, e in ENDPOINTS.items()
        if name in {m.provider for m in models}
    }
    urls |= {f"The server {name}": server.url for name, server in settings.mcp.items()}
    urls |= {f"The agent {name}": agent.url for name, agent in settings.a2a.items()}
    unencrypted = [f"{name} is plain HTTP to another machine." for name, url in urls.items() if url and _is_plain(url)]
    grants = [
        f"{name} grants sandboxes more than the built-in policy."
        for name, source in read_rules(user_folder())
        if "nova.grants" in source
    ]
    all_tools = [
        f"Agents get every tool of the MCP server {name}."
        for name, server in settings.mcp.items()
        if "*" in server.tools
    ]
    everywhere = [
        f"The server {name} is open to every project."
        for name, s in (*settings.mcp.items(), *settings.a2a.items())
        if not s.projects
    ]
    loosened = {
        action: [f"Changes to {action} need no person."] * (approvals[action] not in ("human", "forbidden"))
        for action in ACTIONS
    }
    quoting = ["Prompts are exported with traces."] * bool(otlp.wanted() and otlp.may_quote())
    is_paid = any(model.provider in ("openai", "anthropic") for model in models)
    period_caps = settings.daily_tokens, settings.daily_cost, settings.monthly_tokens, settings.monthly_cost
    uncapped = ["Each run is capped, but not their number. Set daily_cost or monthly_cost."] * (
        is_paid and not any(period_caps)
    )
    unpinned = [
        f"{model} is fetched at whatever revision the hub has."
        for model in models
        if model.provider == "local" and model.name[:1] not in ("", "/")
    ]
    risks = [
        (
            "Prompt Injection",
            everywhere,
            "What agents read is scored, and a high score puts their risky actions behind a gate.",
            "Most attempts that are not blunt pass the rules.",
        ),
        (
            "Sensitive Information Disclosure",
            unencrypted + quoting,
            "Secret files and known key formats reach no prompt or sandbox.",
            "Personal data, and secrets of other forms.",
        ),
        (
            "Excessive Agency",
            grants + all_tools + loosened["migrations"] + loosened["ci"],
            "Code runs in a sandbox, lands on a branch, and is subject to approval classes.",
            "Your own Python tools, hooks and MCP commands run with your rights.",
        ),
        (
            "Supply Chain",
            loosened["dependencies"] + unpinned,
            "Dependency changes need a person, and the embedded model is pinned.",
            "Packages that a set-up command installs, and hosted models.",
        ),
        (
            "Data and Model Poisoning",
            [],
            "Memories stay in their project, and only you write to your own pool.",
            "Training data, and false memories that carry no sign of injection.",
        ),
        (
            "Unbounded Consumption",
            uncapped,
            "Every call is reserved against a budget, and every sandbox has limits.",
            "What outside servers spend.",
        ),
        (
            "Misinformation",
            [],
            "A change counts only if tests pass, and evals can gate prompts.",
            "Claims in chat and debate answers are not checked.",
        ),
        (
            "Hidden Context Exposure",
            quoting,
            "Keys are held by the gateway, and are in no prompt.",
            "A model can repeat its prompt and memories to whoever may chat with it.",
        ),
        (
            "Vector and Embedding Weaknesses",
            [],
            "Each scope has its own index, and a forget destroys the vectors too.",
            "Memories are not encrypted on disk.",
        ),
        (
            "Improper Output Handling",
            grants,
            "Model output is parsed, or run in a sandbox, and is escaped for terminals and reports.",
            "What your own steps and clients do with it.",
        ),
    ]
    return [Risk(f"LLM{number:02}:2026", *risk) for number, risk in enumerate(risks, 1)]


def _is_plain(url: str) -> bool:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    return parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
