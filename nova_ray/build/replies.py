"""Finds the edits in a model's reply."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nova_ray.build.diffs import hunks

SEARCH = re.compile(r"\s*<{5,9} ?SEARCH>?\s*", re.IGNORECASE)
DIVIDER = re.compile(r"\s*={7}\s*")
REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*", re.IGNORECASE)
FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
PATH = r"[\w./\\@+-]*\w\.[A-Za-z]\w{0,9}"
HEADING = re.compile(r"[\s#*`'\"/-]*?(?:(?:new )?(?:file ?name|file|path)\W+)?([^\s#*`'\"][^*`'\"]*?)[\s*`'\":]*", re.I)
MOVE = re.compile(r"RENAME (\S.*?) -> (\S.*)|DELETE (\S.*)")
MAX_HEADING = 300
PYTHON = ("", "python", "py", "python3")
SHELLS = ("bash", "sh", "shell", "console", "zsh", "powershell")
DEFINITION = re.compile(r"\s*(async def|def|class) \w|\w+ = ")


class EditError(Exception):
    """Why a reply changed nothing, in words that the model can act on."""


@dataclass(frozen=True)
class Replacement:
    path: str | None
    search: str
    replace: str

    def readings(self) -> list["Replacement"]:
        """The longest SEARCH first. A line of seven = can also be text, as under a heading."""
        lines, others = self.replace.split("\n")[:-1], []
        for at in (at for at, line in enumerate(lines[:200]) if DIVIDER.fullmatch(line)):
            search = f"{self.search}=======\n{_text(lines[:at])}"
            others.append(Replacement(self.path, search, _text(lines[at + 1 :])))
        return [*reversed(others), self]


@dataclass(frozen=True)
class Block:
    path: str | None
    language: str
    code: str


@dataclass(frozen=True)
class Move:
    source: str
    target: str | None
    """None deletes the file."""


Edit = Replacement | Block | Move


def find_edits(reply: str, exists: Callable[[str], bool]) -> list[Edit]:
    """A reply's edits. Beside search/replace blocks, a code block with no file name is only an illustration."""
    lines = re.sub(r"(?s)\A\s*<think>.*?</think>|\A.*?\n</think>\n", "", reply).replace("\r\n", "\n").split("\n")
    edits = list(_scan(lines, exists))
    if not all(isinstance(edit, Block) for edit in edits):
        return [edit for edit in edits if not isinstance(edit, Block) or edit.path]
    return edits or [Block(None, "python", "\n".join(lines))]


def _scan(lines: list[str], exists: Callable[[str], bool]) -> Iterator[Edit]:
    named: str | None = None  # by the last line of prose
    mentioned: str | None = None  # within that line, which is a weaker sign
    current: str | None = None  # the file of the last search/replace block
    fenced_replacements = False
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if SEARCH.fullmatch(line):
            divider = _next(lines, at, DIVIDER.fullmatch)
            end = _next(lines, divider, REPLACE.fullmatch)
            if end >= len(lines):
                raise EditError("A SEARCH block lacks its ======= or >>>>>>> REPLACE line.")
            current, named, mentioned = named or mentioned or current, None, None
            yield Replacement(current, _text(lines[at:divider]), _text(lines[divider + 1 : end]))
            at = end + 1
        elif fence := FENCE.fullmatch(line):
            indent, mark, info = fence.groups()
            if fenced_replacements:
                fenced_replacements = False
                continue
            words = re.split(r"[\s:=\"']+", info.strip())
            named = next((word for word in words if exists(word) or re.fullmatch(PATH, word)), named)
            if any(SEARCH.fullmatch(ahead) for ahead in lines[at : at + 3]):
                fenced_replacements = True
                continue
            end = _next(lines, at, re.compile(f" {{0,{len(indent) + 3}}}{mark}{mark[0]}*\\s*").fullmatch)
            body = [row.removeprefix(indent) for row in lines[at:end]]
            if body and (inside := _heading(body[0], exists)) and named in (None, inside):
                named, body = inside, body[1:]
            yield from _read_block(named, mentioned, words[0].lower(), body)
            named, mentioned, at = None, None, end + 1
        elif (move := MOVE.fullmatch(line.replace("`", "").strip())) and (move[1] or exists(move[3])):
            yield Move(move[1] or move[3], move[2])
        elif line.strip():
            named, mentioned = _heading(line, exists), _mention(line, exists)


def _read_block(
    named: str | None, mentioned: str | None, language: str, body: list[str]
) -> Iterator[Replacement | Block]:
    if language in ("diff", "patch", "udiff") and not (named or "").endswith((".diff", ".patch")):
        for path, before, after in hunks(body, named or mentioned):
            yield Replacement(path, _text(before), _text(after))
    elif language not in SHELLS or (named or "").endswith(".sh"):
        # "Add this line to README.md:" introduces a part of a file. Only Python can be merged from parts.
        is_code = (mentioned or "").endswith(".py") and language in PYTHON and any(map(DEFINITION.match, body))
        yield Block(named or (mentioned if is_code else None), language, _text(body))


def _next(lines: list[str], start: int, matches: Callable[[str], object]) -> int:
    return next((at for at in range(start, len(lines)) if matches(lines[at])), len(lines))


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _heading(line: str, exists: Callable[[str], bool]) -> str | None:
    """The path on a line that holds nothing else."""
    found = HEADING.fullmatch(line.strip()) if len(line) < MAX_HEADING else None
    return found[1] if found and (exists(found[1]) or re.fullmatch(PATH, found[1])) else None


def _mention(line: str, exists: Callable[[str], bool]) -> str | None:
    """The one file that a sentence introduces, as in "Here is the new `util.py`:"."""
    words = re.findall(PATH, line[-MAX_HEADING:]) if line.rstrip("* ").endswith(":") else []
    paths = {word for word in words if exists(word) or word.endswith(".py")}
    return paths.pop() if len(paths) == 1 else None
