"""A snapshot's files with a candidate's changes laid over them."""

import difflib
import io
import re
import tokenize
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, splits only where Python and git do."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


@dataclass(frozen=True)
class Tree:
    archive: zipfile.ZipFile
    changes: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def open(cls, archive: bytes) -> "Tree":
        return cls(zipfile.ZipFile(io.BytesIO(archive)))

    def __contains__(self, path: str) -> bool:
        return path in self.changes or path in self.archive.NameToInfo

    def paths(self) -> list[str]:
        return list(dict.fromkeys([*self.archive.namelist(), *self.changes]))

    def original(self, path: str) -> bytes | None:
        return self.archive.read(path) if path in self.archive.NameToInfo else None

    def mode(self, path: str) -> int:
        entry = self.archive.NameToInfo.get(path)
        return entry.external_attr >> 16 if entry else 0o644

    def content(self, path: str) -> bytes:
        return self.changes[path] if path in self.changes else self.archive.read(path)

    def text(self, path: str) -> str:
        """The file as text, with plain newlines and no byte order mark."""
        return re.sub(r"\r\n?", "\n", _decode(path, self.content(path))[0])

    def with_text(self, path: str, text: str) -> "Tree":
        """This tree with a file's text replaced. Its encoding, and the bytes of unchanged lines, stay."""
        old, encoding = _decode(path, self.content(path) if path in self else b"")
        content = _keep_endings(old, text).encode(encoding, "surrogateescape")
        changes = {**self.changes, path: content}
        if content == self.original(path):
            del changes[path]
        return Tree(self.archive, dict(sorted(changes.items())))

    def diff(self) -> str:
        lines = []
        for path in self.changes:
            old = self.original(path)
            before, after = (split_lines(_decode(path, c)[0]) for c in (old or b"", self.changes[path]))
            for line in difflib.unified_diff(before, after, "/dev/null" if old is None else f"a/{path}", f"b/{path}"):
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
