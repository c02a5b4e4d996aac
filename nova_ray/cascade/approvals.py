"""Who has to approve a change, by the files that it touches. `--yes` answers none of this."""

import re
from collections.abc import Iterable, Mapping

from nova_actors.errors import BadOutput
from nova_actors.workflow.context import Context
from nova_memory.entries import Rule
from nova_ray.build.text import bullets, fenced, shorten
from nova_ray.cascade.crew import Crew
from nova_ray.cascade.reading import allowance, consider, is_small
from nova_ray.cascade.review import Review
from nova_ray.cascade.state import Build
from nova_ray.codemap.tree import Tree

ACTIONS = {
    "dependencies": r"[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+\.(txt|in)|[^/]+\.lock"
    r"|pylock[^/]*\.toml|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml"
    r"|package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml"
    r"|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|\.gitmodules|Dockerfile[^/]*",
    "migrations": r"(migrations?|alembic|db/migrate)/.*",
    "ci": r"\.(github/(workflows|actions)|circleci|buildkite|ci|husky|githooks)/.*"
    r"|\.(gitlab-ci|travis|drone|pre-commit-config)\.ya?ml"
    r"|Jenkinsfile|(azure|bitbucket)-pipelines\.ya?ml|CODEOWNERS",
    "settings": r"nova\.toml|\.nova/.*",
}
APPROVERS = {"architect": "JUPITER", "product": "EARTH", "quality": "SATURN"}


def classify(paths: Iterable[str], approvals: Mapping[str, str]) -> dict[tuple[str, str], list[str]]:
    """The files under each action that is not automatic, with its class. An action is a name above, or a pattern."""
    found, paths = {}, list(paths)
    for action, level in approvals.items():
        if action in ACTIONS:
            touched = [path for path in paths if re.search(f"(?i)(^|/)({ACTIONS[action]})$", path)]
        else:
            touched = [] if action.startswith("tool:") else Rule(files=(action,)).covered(paths)
        if touched and level != "automatic":
            found[action, level] = touched
    return found


async def questions(context: Context, build: Build, changed: Tree) -> dict[str, str]:
    """What a person must be asked before the change ships, each with its details. A forbidden change halts the run."""
    approvals, suspect = await context.oversight()
    for (action, level), paths in classify(changed.changes, approvals).items():
        if level == "forbidden":
            await context.forbid(f"The change touches {', '.join(paths[:5])} ({action})")
    asked = {}
    for (action, level), paths in classify(changed.changes, await context.first("approvals", approvals)).items():
        diff = Tree(changed.archive, {path: changed.changes[path] for path in paths})
        objection = (
            "" if level in ("human", "forbidden") else await _objection(context, build, APPROVERS[level], action, diff)
        )
        if level == "human" or objection:
            asked[f"Accept this change to {action}?"] = f"{diff.diff()}{objection}"
    if suspect:
        asked["An agent read a likely prompt injection. Is this change what you asked for?"] = changed.diff() + bullets(
            suspect
        )
    return asked


async def _objection(context: Context, build: Build, name: str, action: str, change: Tree) -> str:
    """Nothing if the agent approves. Otherwise it is for a person to say."""
    crew, diff = Crew(build), change.diff(hidden=True)
    if name in build.authors or (name == "SATURN" and change.changes.keys() & build.new_tests.keys()):
        return f"{name} cannot approve its own work."
    if await is_small(context) or len(diff) > (await allowance(context, build)).prompt_bytes // 2:
        return f"With this model, {name} cannot judge it."
    try:
        verdict = await crew.ask(context.scope("approval"), "SUN", crew.agents[name], action, _read, diff)
    except BadOutput:
        return f"{name} gave no verdict."
    said, what = (
        shorten("; ".join(verdict.findings), 1000),
        f"{'Approved' if verdict.accept else 'Rejected'} the change to {action}",
    )
    await context.note(
        f"approval {context.key} {action}", {"by": name, "approved": verdict.accept, "what": what, "comment": said}
    )
    return "" if verdict.accept else f"{name} does not approve it. {said}"


async def _read(context: Context, build: Build, diff: str) -> Review:
    parts = {
        "Part of a change": fenced(diff, "diff"),
        "Request": build.brief,
        "Your job": "This part needs your approval. Accept it only if it is right and needed.",
    }
    return await consider(context, build, parts, Review)
