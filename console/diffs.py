"""Splits git's patch into files and numbered lines, and hands it out in parts."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ledger import blobs
from sayso.errors import NotFound
from sayso.sentences import REDACTED
from sayso.text import readable

_PART_LINES = 500
_PART_CHARACTERS = 200_000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_MODES = {"100644": "file", "100755": "executable file", "120000": "link", "160000": "submodule"}


class Line(NamedTuple):
    kind: str
    old: int | str
    new: int | str
    text: str


@dataclass
class File:
    index: int
    name: str
    notes: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    binary: bool = False


class Part(NamedTuple):
    file: File
    lines: list[Line]
    next: int

    @property
    def remaining(self) -> int:
        return len(self.file.lines) - self.next


def files(digest: str) -> list[File]:
    if (patch := blobs.get(digest)) == REDACTED.encode():
        return [File(0, REDACTED)]
    return _parse(patch)


@lru_cache(maxsize=4)
def _parse(patch: bytes) -> list[File]:
    found: list[File] = []
    old = new = 0
    # Only \n ends a line for git; a carriage return or form feed is part of one.
    for row in readable(patch).split("\n")[:-1]:
        if row.startswith("diff --git "):
            # The two names are the same, unless the lines below say that it was renamed.
            names = row.removeprefix("diff --git ")
            found.append(File(len(found), names[len(names) // 2 + 1 :].replace("b/", "", 1)))
            continue
        if not found:
            raise NotFound("There is no such diff.")
        file = found[-1]
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
            file.lines.append(Line("hunk", "", "", row))
        elif not file.lines:
            _read_header(file, row)
        elif row.startswith("+"):
            file.lines.append(Line("add", "", new, row))
            new, file.added = new + 1, file.added + 1
        elif row.startswith("-"):
            file.lines.append(Line("del", old, "", row))
            old, file.removed = old + 1, file.removed + 1
        elif row.startswith("\\"):
            file.lines.append(Line("hunk", "", "", row))
        else:
            file.lines.append(Line("same", old, new, row))
            old, new = old + 1, new + 1
    return found


def _read_header(file: File, row: str) -> None:
    words, _, mode = row.rpartition(" ")
    if row.startswith("Binary files "):
        file.binary = True
    elif words in ("new file mode", "deleted file mode"):
        file.notes.append(f"{words.split()[0]} {_MODES.get(mode, mode)}")
    elif row.startswith("rename from "):
        file.name = row.removeprefix("rename from ")
    elif row.startswith("rename to "):
        file.name += f" → {row.removeprefix('rename to ')}"
        file.notes.append("renamed")
    elif words == "new mode":
        file.notes.append("made executable" if mode == "100755" else "no longer executable")
    elif row.startswith("index ") and mode == "120000":
        file.notes.append("link")


def parts(wanted: list[File], start: int = 0) -> list[Part]:
    """As much of these files as one response should hold. Each part says what is left."""
    lines, characters, found = _PART_LINES, _PART_CHARACTERS, []
    for file in wanted:
        end = start
        while end < len(file.lines) and lines > 0 and characters > 0:
            lines, characters, end = lines - 1, characters - len(file.lines[end].text), end + 1
        found.append(Part(file, file.lines[start:end], end))
    return found
