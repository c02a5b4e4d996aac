"""A snapshot's files with a candidate's changes laid over them."""

import difflib
import io
import re
import tokenize
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from nova_actors.redaction import redact


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, splits only where Python and git do."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


@dataclass(frozen=True)
class Tree:
    archive: zipfile.ZipFile
    changes: Mapping[str, bytes | None] = field(default_factory=dict)
    """None is a file that is deleted."""

    @classmethod
    def open(cls, archive: bytes) -> "Tree":
        return cls(zipfile.ZipFile(io.BytesIO(archive)))

    def __contains__(self, path: str) -> bool:
        return self.changes[path] is not None if path in self.changes else path in self.archive.NameToInfo

    def paths(self) -> list[str]:
        return [path for path, there in (self.archive.NameToInfo | dict(self.changes)).items() if there is not None]

    def size(self) -> int:
        return sum(entry.file_size for entry in self.archive.filelist) + sum(
            len(c or b"") for c in self.changes.values()
        )

    def changed_since(self, earlier: "Tree") -> list[str]:
        paths = sorted({*self.changes, *earlier.changes})
        return [path for path in paths if self.changes.get(path, ...) != earlier.changes.get(path, ...)]

    def original(self, path: str) -> bytes | None:
        return self.archive.read(path) if path in self.archive.NameToInfo else None

    def mode(self, path: str) -> int:
        if path not in self.archive.NameToInfo and self.content(path).startswith(b"#!"):
            return 0o755  # as it was in the sandbox
        moved_from = (
            old for old, now in self.changes.items() if now is None and self.original(old) == self.content(path)
        )
        entry = self.archive.NameToInfo.get(path) or self.archive.NameToInfo.get(next(moved_from, ""))
        return entry.external_attr >> 16 if entry else 0o644

    def content(self, path: str) -> bytes:
        return (self.changes[path] or b"") if path in self.changes else self.archive.read(path)

    def get(self, path: str) -> bytes | None:
        return self.content(path) if path in self else None

    def text(self, path: str) -> str:
        """The file as text, with plain newlines and no byte order mark."""
        return re.sub(r"\r\n?", "\n", _decode(path, self.content(path))[0])

    def shown(self, path: str) -> str:
        """The text for a prompt, or to cut a part of one from."""
        return printable(redact(self.text(path)))

    def with_text(self, path: str, text: str) -> "Tree":
        """This tree with a file's text replaced. Its encoding, and the bytes of unchanged lines, stay."""
        old, encoding = _decode(path, self.get(path) or b"")
        return self.with_content(path, _keep_endings(old, text).encode(encoding, "surrogateescape"))

    def with_content(self, path: str, content: bytes | None) -> "Tree":
        changes = {**self.changes, path: content}
        if content == self.original(path):
            del changes[path]
        return Tree(self.archive, dict(sorted(changes.items())))

    def diff(self, since: "Tree | None" = None, *, hidden: bool = False) -> str:
        """With `hidden`, it is for a prompt."""
        since, lines = since or Tree(self.archive), []
        for path in self.changed_since(since):
            old = since.get(path)
            before, after = (
                split_lines((redact if hidden else str)(_decode(path, c)[0]))
                for c in (old or b"", self.get(path) or b"")
            )
            names = "/dev/null" if old is None else f"a/{path}", f"b/{path}" if path in self else "/dev/null"
            for line in list(difflib.unified_diff(before, after, *names)) or [f"--- {names[0]}\n+++ {names[1]}\n"]:
                lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
        return printable("".join(lines))


def printable(text: str) -> str:
    """Without the stand-ins for bytes that could not be decoded."""
    return text.encode(errors="replace").decode()


def _decode(path: str, content: bytes) -> tuple[str, str]:
    try:
        head = content if path.endswith(".py") else content[:3]
        encoding = tokenize.detect_encoding(io.BytesIO(head).readline)[0]
    except SyntaxError:
        encoding = "utf-8"
    return content.decode(encoding, "surrogateescape"), encoding


def _keep_endings(old: str, new: str) -> str:
    before, after = split_lines(old), [line.rstrip("\r\n") for line in split_lines(new)]
    bare = [line.rstrip("\r\n") for line in before]
    endings = [line[len(text) :] for line, text in zip(before, bare, strict=True)]
    counted = Counter(filter(None, endings))
    usual = max(counted, key=counted.__getitem__, default="\n")
    chosen = [usual] * len(after)
    if len(counted) > 1:
        for _, i, i_end, j, j_end in difflib.SequenceMatcher(None, bare, after).get_opcodes():
            size = min(i_end - i, j_end - j)  # a rewritten line keeps the ending of the one it replaces
            chosen[j : j + size] = [ending or usual for ending in endings[i : i + size]]
    if before and after and not endings[-1]:
        chosen[-1] = ""
    return "".join(map(str.__add__, after, chosen))
