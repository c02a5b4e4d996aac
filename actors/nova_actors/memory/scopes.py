"""The scopes in NOVA_HOME. All but the user's own pool belong to one project."""

from pathlib import Path

FOLDER = "memory"
USER = "user"
PROJECT = "project"


def pool(name: str, project: str | Path) -> str:
    return USER if name.lower() == USER else f"pool {name.lower()} in {project}"


def private(agent: str, project: str | Path) -> str:
    return f"agent {agent.upper()} in {project}"


def project_of(scope: str) -> str:
    return scope.partition(" in ")[2]
