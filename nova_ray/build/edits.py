"""Applies a reply's edits to a tree: all of them, or none and the reason."""

import ast
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nova_actors.redaction import HIDDEN
from nova_ray.build import namesakes
from nova_ray.build.guard import Guard
from nova_ray.build.replies import PYTHON, Block, EditError, Move, Replacement, find_edits
from nova_ray.codemap.tree import Tree

ELISION = re.compile(
    r"(?im)^\s*(#|//|/\*|<!--)[\s.(\[]*(\.\.\.|(the )?rest of|existing code|other \w+ (remain|unchanged)).*$"
)


@dataclass
class Editor:
    tree: Tree
    guard: Guard
    shown: Sequence[str]
    """The editable files that the model was shown, the most relevant first."""

    def apply(self, reply: str, *, may_be_idle: bool = False) -> Tree:
        before = self.tree
        try:
            for edit in find_edits(reply, before.__contains__):
                if isinstance(edit, Move):
                    self._move(edit)
                elif isinstance(edit, Replacement):
                    self._replace(edit)
                elif edit.path or not may_be_idle:  # after edits by tool, code with no name is a quotation
                    self._write_block(edit)
            for path in self.tree.changed_since(before):
                if (
                    path.endswith(".py")
                    and (error := _syntax_error(self.tree, path))
                    and not _syntax_error(before, path)
                ):
                    raise EditError(f"That leaves {path} with a syntax error: {error}.")
        except EditError:
            self.tree = before
            raise
        if self.tree.changes == before.changes and not may_be_idle:
            raise EditError("The reply changed nothing. Send a SEARCH/REPLACE block, a whole file or whole functions.")
        return self.tree

    def rename(self, old: str, new: str) -> Tree:
        """A whole word, in every text file that may be edited."""
        word = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
        for path in self.guard.editable(self.tree):
            if old.encode() in (content := self.tree.content(path)) and b"\0" not in content:
                self.tree = self.tree.with_text(path, word.sub(lambda _: new, self.tree.text(path)))
        return self.tree

    def _move(self, move: Move) -> None:
        source, target = self._path(move.source), move.target and posixpath.normpath(move.target)
        if source not in self.tree or (target and target in self.tree):
            raise EditError(f"{target} exists already." if source in self.tree else f"There is no file {source}.")
        moved, self.tree = self.tree.content(source), self._checked(source).with_content(source, None)
        if target:
            self.tree = self._checked(target).with_content(target, moved)

    def _checked(self, path: str) -> Tree:
        if reason := self.guard.refusal(path, self.tree):
            raise EditError(f"{path} may not be changed: {reason}.")
        return self.tree

    def _replace(self, edit: Replacement) -> None:
        path = self._path(edit.path) if edit.path else self._file_holding(edit.search)
        text = self.tree.text(path) if path in self.tree else ""
        edit = next((each for each in edit.readings()[:-1] if _matches(text, each.search)), edit)
        if not edit.search.strip():
            if text.strip():
                raise EditError(f"The SEARCH part for {path} is empty. Quote the lines to replace.")
            return self._write(path, edit.replace)
        if path not in self.tree:
            raise EditError(f"There is no file {path}.")
        places = _matches(text, edit.search)
        if len(places) != 1:
            found = f"matches {len(places)} places in" if places else "matches nowhere in"
            remedy = "Quote more lines around it" if places else "Copy the lines exactly"
            raise EditError(f"This SEARCH text {found} {path}. {remedy}:\n{edit.search[:400]}")
        start, end = places[0]
        whole_lines = text[start:end].endswith("\n")
        self._write(path, text[:start] + (edit.replace if whole_lines else edit.replace[:-1]) + text[end:])

    def _write_block(self, block: Block) -> None:
        path = self._path(block.path) if block.path else None
        if path and not path.endswith(".py"):
            kept = len(block.code.split()) / max(len(self.tree.text(path).split()), 1) if path in self.tree else 1
            if kept < 0.5:
                raise EditError(f"That would drop most of {path}. To change a part of it, use SEARCH/REPLACE.")
            return self._write_whole(path, block.code)
        if not path and block.language not in PYTHON:
            return None
        code = namesakes.dedent(block.code)
        try:
            module = namesakes.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if path or re.search(r"(?m)^(async def|def|class) ", code):
                raise EditError(f"The code is not valid Python: {error}.") from None
            return None  # prose or program output
        if path := path or self._file_defining(module):
            self._merge(path, code, named=bool(block.path))
        return None

    def _merge(self, path: str, code: str, *, named: bool) -> None:
        old = self.tree.text(path) if path in self.tree else ""
        try:
            whole = namesakes.is_whole_file(old, code, named=named)
        except SyntaxError:
            if not named:
                raise EditError(f"{path} has a syntax error. Send the whole file, under its name.") from None
            whole = True
        if whole:
            return self._write_whole(path, code)
        try:
            merged = namesakes.merge(old, code)
        except (SyntaxError, ValueError) as error:
            raise EditError(f"The code does not fit into {path}: {error}.") from None
        return self._write_whole(path, merged)

    def _write_whole(self, path: str, text: str) -> None:
        old = self.tree.text(path) if path in self.tree else ""
        if old and (gaps := [gap[0].strip() for gap in ELISION.finditer(text) if gap[0].strip() not in old]):
            raise EditError(f"The code for {path} leaves a part out ({gaps[0]}). Send all of it, or SEARCH/REPLACE.")
        self._write(path, text)

    def _write(self, path: str, text: str) -> None:
        if path in self.tree and text == self.tree.text(path):
            return  # repeating a file as it is, even a test, is no edit
        self._checked(path)
        if HIDDEN in text:
            raise EditError(f"Leave the lines that hold {HIDDEN} alone. Use SEARCH/REPLACE around them.")
        try:
            self.tree = self.tree.with_text(path, text)
        except UnicodeError as error:
            raise EditError(f"{path} cannot hold that text: {error}.") from None

    def _path(self, written: str) -> str:
        path = posixpath.normpath(written.replace("\\", "/"))
        if path in self.tree:
            return path
        namesakes = [known for known in self.shown if known.endswith(f"/{path}")]
        return namesakes[0] if len(namesakes) == 1 else path

    def _file_holding(self, search: str) -> str:
        holders = [path for path in self.shown if _matches(self.tree.text(path), search)]
        if len(holders) != 1:
            raise EditError(f"The SEARCH text matches {len(holders)} files. Name the file on the line above it.")
        return holders[0]

    def _file_defining(self, module: ast.Module) -> str | None:
        names = [node.name for node in module.body if isinstance(node, namesakes.Definition)]
        if not (names := [name for name in names if not name.startswith("test_")]):
            return None
        patterns = [re.compile(rf"(?m)^[ \t]*(async def|def|class) {name}\b") for name in names]
        for paths in (self.shown, self.guard.editable(self.tree)):
            texts = {path: self.tree.text(path) for path in paths if path.endswith(".py")}
            homes = [{path for path, text in texts.items() if pattern.search(text)} for pattern in patterns]
            if homes := [home for home in homes if home]:
                if len(common := set.intersection(*homes)) != 1:
                    raise EditError(f"It is unclear which file {', '.join(names)} belongs in. Name it above the code.")
                return common.pop()
        return next((path for path in self.shown if path.endswith(".py")), None)


def _syntax_error(tree: Tree, path: str) -> str:
    try:
        namesakes.parse(tree.text(path) if path in tree else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return ""


def _matches(text: str, search: str) -> list[tuple[int, int]]:
    """Where `search` stands: as whole lines, give or take trailing spaces, or else within a line."""
    lines = "\n".join(re.escape(line.rstrip()) + r"[ \t]*" for line in search.removesuffix("\n").split("\n"))
    for pattern in (rf"(?m)^(?=({lines}(?:\n|\Z)))", rf"(?=({re.escape(search.removesuffix(chr(10)))}))"):
        if places := [found.span(1) for found in re.finditer(pattern, text)]:
            return places
    return []
