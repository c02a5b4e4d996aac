"""What an agent can do with a workspace. The workspace is a tree in memory, so no path leads out of it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import Field

from nova_actors.memory.tools import MemoryTools
from nova_actors.models.conversation import repeatable
from nova_actors.workflow.context import Context
from nova_ray.build.edits import Editor
from nova_ray.build.replies import EditError
from nova_ray.build.text import safe, shorten
from nova_ray.build.tiers import Suite
from nova_ray.build.verdict import Stage
from nova_ray.codemap.map import CodeMap
from nova_ray.codemap.tree import Tree
from nova_sandbox.jobs import Execution

MAX_LINES = 100
MAX_RESULT = 24_000


def output_of(done: Execution) -> str:
    ending = f"Stopped at the {done.limit} limit" if done.limit else f"Exit code {done.exit_code}"
    return shorten(f"{ending}.\n{done.stdout}{done.stderr}", MAX_RESULT // 4)


@dataclasses.dataclass
class Desk:
    """Each tool is a function of the tree and of journaled sandbox runs, so a resume can simply call it again."""

    context: Context
    editor: Editor
    suite: Suite
    stage: Stage
    room: int
    """The characters that results may still add to the conversation."""

    def tools(self) -> list[Callable[..., Any]]:
        names = self.context.agent.tools if self.context.agent else ()
        usable = (name for name in names if isinstance(name, str) and (name, self.stage.tier) != ("run", "wasi"))
        return [getattr(self, name) for name in usable if hasattr(self, name)] + MemoryTools(self.context).named(names)

    @repeatable
    def search(self, text: str, folder: str = "") -> str:
        """Find files whose path holds this text, and lines that do. It is plain text, in any letter case."""
        tree, needle = self.editor.tree, text.lower()
        paths = [path for path in tree.paths() if path.startswith(folder.removeprefix(".").strip("/"))]
        holders = (p for p in paths if needle.encode() in (content := tree.content(p)).lower() and b"\0" not in content)
        lines = (
            f"{path}:{number}: {line.strip()[:200]}"
            for path in holders
            for number, line in enumerate(tree.shown(path).split("\n"), 1)
            if needle in line.lower()
        )
        return self._list(itertools.chain((path for path in paths if needle in path.lower()), lines))

    @repeatable
    def read(self, path: str, first_line: int = 1, last_line: int = 400) -> str:
        """Read lines of a file."""
        lines = self.editor.tree.shown(self._known(path)).removesuffix("\n").split("\n")
        last_line = min(last_line if last_line >= first_line else first_line + 399, len(lines))
        text = "\n".join(lines[max(first_line, 1) - 1 : last_line])
        return self._give(f"{path}, lines {first_line} to {last_line} of {len(lines)}:\n{text}")

    @repeatable
    def outline(self, path: str) -> str:
        """List what a source file defines, with line numbers."""
        return self._give(CodeMap(self.editor.tree).outline(self._known(path)) or "Nothing found.")

    @repeatable
    def references(self, name: str) -> str:
        """Find where a function, class or variable is defined and used."""
        tree = self.editor.tree
        found = CodeMap(tree).references(name.rpartition(".")[2] or "?")
        return self._list(f"{p}:{n}: {tree.shown(p).split(chr(10))[n - 1].strip()[:200]}" for p, n in found)

    @repeatable
    def affected(self, path: str) -> str:
        """List the files, tests included, that a change to this one can affect."""
        return self._list(CodeMap(self.editor.tree).affected([self._known(path)]))

    @repeatable
    def edit(self, edits: str) -> str:
        """Apply edits now, so that you can test them. They take the same forms as in an answer."""
        self.room, before = self.room - len(edits), self.editor.tree
        try:
            return self._applied(self.editor.apply(edits), before)
        except EditError as error:
            return self._give(f"Nothing was applied. {error}")

    @repeatable
    def rename(self, old: Annotated[str, Field(min_length=1)], new: str) -> str:
        """Replace a whole word in all the files that you may edit, whatever it means there. Check the result."""
        before = self.editor.tree
        return self._applied(self.editor.rename(old, new), before)

    @repeatable
    def diff(self) -> str:
        """Show all that differs from the original code."""
        return self._give(self.editor.tree.diff(hidden=True) or "Nothing differs.")

    @repeatable
    async def test(self, only: str = "") -> str:
        """Run the project's tests on your edits: all, or those with `only` in their name."""
        chosen = [test for test in self.stage.baseline.outcomes if only and only in test][:200]
        run = await self.suite.run(self.context, Stage(tier=self.stage.tier, only=chosen), self.editor.tree.changes)
        failing = run.failing()
        failures = [f"{test}\n{shorten(run.details.get(test, ''), 1500)}" for test in failing[:5]]
        counts = f"{run.count('passed')} pass, {len(failing)} fail. {run.problem}"
        return self._give("\n\n".join([counts, *failures, *failing[5:50]]))

    @repeatable
    async def run(self, command: str) -> str:
        """Run a shell command on a copy of the project with your edits. It has no network or git, and keeps no file."""
        job = self.suite.job_for(self.stage, self.editor.tree.changes)
        job = dataclasses.replace(job, program="command", args=("sh", "-c", command))
        return self._give(await self.context.execute(job, workspace=self.suite.archive, read=output_of))

    def _applied(self, tree: Tree, before: Tree) -> str:
        return self._give(f"Applied:\n{shorten(tree.diff(before, hidden=True), MAX_RESULT // 6) or 'nothing'}")

    def _known(self, path: str) -> str:
        if (path := path.removeprefix("./")) not in self.editor.tree:
            raise LookupError(f"the project has no file {path}. Use search")
        return path

    def _list(self, lines: Iterable[str]) -> str:
        shown = list(itertools.islice(lines, MAX_LINES + 1))
        shown[MAX_LINES:] = ["(There is more. Narrow it down.)"] * (len(shown) > MAX_LINES)
        return self._give("\n".join(shown) or "Nothing found.")

    def _give(self, text: str) -> str:
        text = shorten(safe(text), min(self.room, MAX_RESULT)) if self.room > 200 else "No room is left. Answer now."
        self.room -= len(text) + 200
        return text
