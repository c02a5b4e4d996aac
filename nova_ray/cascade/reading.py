"""How a planner or reviewer sees the repository: a survey in its prompt, and tools that only read."""

from typing import TypeVar

from nova_actors.models.calls import Message, Request
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow.context import Context
from nova_ray.build import guidance
from nova_ray.build.attempt import MAX_TURNS, open_tree
from nova_ray.build.context import Leads
from nova_ray.build.edits import Editor
from nova_ray.build.prompts import Allowance
from nova_ray.build.text import first_lines, sections, shorten
from nova_ray.build.tools import Desk
from nova_ray.build.verifier import failures_of
from nova_ray.cascade.state import Build
from nova_ray.codemap.map import CodeMap
from nova_ray.codemap.tree import Tree

T = TypeVar("T")


async def allowance(context: Context, build: Build) -> Allowance:
    model, budget = await context.settings()
    # A top-up must not reword prompts that are paid for.
    return Allowance.fit(model, build.window, await context.first("budget", budget))


async def is_small(context: Context) -> bool:
    model: ModelSpec = (await context.settings())[0]
    return model.small


async def current_tree(context: Context, build: Build) -> Tree:
    return await open_tree(context, build.snapshot.archive, build.changes)


async def survey(context: Context, build: Build, about: str, *, outlines: bool) -> dict[str, str]:
    """Sections of a prompt: the files, the failing tests, and the outlines of the files that matter to `about`."""
    tree, room = await current_tree(context, build), (await allowance(context, build)).prompt_bytes // 8
    failing = build.targets if build.stages else build.failing
    run = (build.stages[-1] if build.stages else build.baseline).baseline
    if build.stages and build.done:
        run = await build.suite().run(context, build.stages[-1], build.changes)
        failing = run.failing()
    leads, codemap = Leads(tree, build.guard(), about, failures_of(run, failing)), CodeMap(tree)
    paths = list(dict.fromkeys([*leads.files, *sorted(tree.paths(), key=lambda path: (path.count("/"), path))]))
    listed = sorted(first_lines("\n".join(paths), room).split("\n"))
    reasons = [
        f"{test}: {shorten(run.details.get(test, '').strip().rpartition(chr(10))[2], 200)}" for test in failing[:200]
    ]
    shapes = (f"## {path}\n{outline}" for path in leads.files if outlines and (outline := codemap.outline(path)))
    return {
        f"Files ({len(listed):,} of {len(paths):,})": "\n".join(listed),
        "Outlines": first_lines("\n".join(shapes), 2 * room),
        f"Tests that fail now ({len(failing):,})": first_lines("\n".join(reasons), room) or "None.",
    }


async def consider(context: Context, build: Build, parts: dict[str, str], output: type[T]) -> T:
    """Ask the context's agent, which may look around first."""
    tree, most = await current_tree(context, build), await allowance(context, build)
    prompt = sections({guidance.HEADING: guidance.instructions(tree, build.changes, most.prompt_bytes // 12)} | parts)
    editor = Editor(tree, build.guard(), [])
    desk = Desk(context, editor, build.suite(), build.baseline, most.prompt_bytes - len(prompt) - 4000)
    tools = [tool for tool in desk.tools() if tool.__name__ not in ("edit", "rename", "test", "run")]
    system = context.agent.prompt if context.agent else ""
    request = Request((Message("user", prompt),), system, most.reply_tokens, about=build.brief, code=(*build.changes,))
    return await context.ask(request, output=output, tools=tools, max_turns=MAX_TURNS)
