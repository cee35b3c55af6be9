"""Reads a Markdown issue: its header lines, its body, and the lists that say when it is done.

It goes line by line, because CommonMark would fold a bare `Invariants:` into the list item above.
"""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from sayso import durations
from sayso.documents import Document, Yaml
from sayso.schema import suggest
from sayso.text import shorten

_KEYS = {"label": "label", "labels": "label", "title": "title"}
_SECTIONS = {
    "proof": "proof",
    "proofs": "proof",
    "done when": "proof",
    "invariant": "invariants",
    "invariants": "invariants",
    "budget": "budget",
}
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FIELD = re.compile(r" {0,3}[*_]{0,2}([A-Za-z][A-Za-z -]{0,40})[*_]{0,2}:[*_]{0,2}(.*)")
_ITEM = re.compile(r"\s*(?:[-*+•–]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_RULE = re.compile(r"\s*(?:-{3,}|={3,}|\*{3,})")
_RUN = re.compile(r"(`{1,3})((?:(?!\1).)+)\1\s+exits\s+(?:with\s+)?0\.?", re.IGNORECASE)
_FILE = re.compile(r"`([^`]+)`\s+contains\s+((?:`[^`]+`(?:,?\s+and\s+|,\s*)?)+)\.?", re.IGNORECASE)
_ATTEMPTS = re.compile(r"\b(\d{1,9})\s+attempts?\b|\battempts?\s*[:=]\s*(\d{1,9})\b")
_FILLER = re.compile(r"\b(?:at most|up to|max|maximum|of|and|or|time|total|in|limit)\b|[\s,;:.]")


@dataclass
class _Section:
    """`level` is the heading's depth, or 0 for one that a line such as `Proof:` started."""

    name: str
    level: int
    items: list[tuple[int, list[str]]] = field(default_factory=list)


class Issue(Document):
    """Its data has the shape of a draft contract. `budget` is any text not read as limits."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        self._rows = [row.rstrip() for row in re.split(r"\r\n|\r|\n", text)]
        self._heading = ""
        self._sections: list[_Section] = []
        self.unread_budget = ""
        start = self._read_header()
        self._read_body(start)
        body = "\n".join(self._rows[start:]).strip()
        if not body and not self.data.get("title") and not self._heading:
            raise self.error_at(1, "the issue is empty. Give it a title and say what is wanted.")
        self.data["title"] = self.data.get("title") or shorten(
            self._heading or PurePath(name).stem, 300
        )
        self.data["goal"] = body or self.data["title"]
        self.data["checks"] = []
        for line, item in self._items("proof"):
            self._add_check(line, read_check(item))
        for line, item in self._items("invariants"):
            self._add_check(line, {"judge": f"This still holds: {item}"})
        self._read_budget(" ".join(item for _, item in self._items("budget")))

    def _read_header(self) -> int:
        """Take `label:` and `title:` from the top. Returns the index of the body's first row."""
        index = 0
        while index < len(self._rows):
            row = self._rows[index]
            heading, named = _HEADING.fullmatch(row), _FIELD.fullmatch(row)
            if row == "---" and not self.data and "---" in self._rows[index + 1 :]:
                index = self._read_front_matter(index)
            elif heading and not (self._heading or self.data or _section_name(heading[2])):
                self._heading = heading[2].strip("# ")
            elif named and named[1].strip().lower() in _KEYS:
                index = self._read_field(index, named[1], named[2].strip())
            elif named and (close := suggest(named[1].strip(), _KEYS, cutoff=0.8)):
                raise self.error_at(index + 1, f"unknown key `{named[1]}`; did you mean `{close}`?")
            elif row.strip() and not _RULE.fullmatch(row):
                self._heading = self._heading or (heading[2].strip("# ") if heading else "")
                break
            index += 1
        return index

    def _read_field(self, index: int, key: str, value: str) -> int:
        line, items = index + 1, []
        while not value and (item := _ITEM.fullmatch("".join(self._rows[index + 1 : index + 2]))):
            items.append(item[1])
            index += 1
        quoted = re.fullmatch(r"\"([^\"]*)\"|'([^']*)'", value)
        self._set(line, key, value[1:-1] if quoted else value or ", ".join(items))
        return index

    def _read_front_matter(self, start: int) -> int:
        end = self._rows.index("---", start + 1)
        matter = Yaml(self.name, "\n" * (start + 1) + "\n".join(self._rows[start + 1 : end]))
        if not isinstance(matter.data, dict):
            raise self.error_at(start + 2, "front matter holds `label:` and `title:` lines.")
        for key, value in matter.data.items():
            if key.lower() not in _KEYS:
                close = suggest(key, _KEYS)
                fix = f"did you mean `{close}`?" if close else "use label, title"
                raise matter.error((key,), f"unknown key; {fix}")
            self._set(matter.lines[(key,)], key, value)
        return end

    def _set(self, line: int, key: str, value: Any) -> None:
        key = _KEYS[key.strip().lower()]
        if key in self.data:
            raise self.error_at(line, f"`{key}` appears twice. Keep one; commas separate labels.")
        self.data[key], self.lines[(key,)] = value, line

    def _read_body(self, start: int) -> None:
        section: _Section | None = None
        fence = ""
        for line, row in enumerate(self._rows[start:], start=start + 1):
            marks = _FENCE.match(row)
            if fence or marks:
                if marks:
                    fence = "" if fence and marks[1].startswith(fence) else fence or marks[1]
                if section:
                    section.items = section.items or [(line, [])]
                    section.items[-1][1].append("\n" + row)
            elif row.strip() and not _RULE.fullmatch(row):
                section = self._read_row(line, row, section)

    def _read_row(self, line: int, row: str, section: _Section | None) -> _Section | None:
        """Returns the section that is open after this row."""
        heading, item = _HEADING.fullmatch(row), _ITEM.fullmatch(row)
        words = heading[2] if heading else row
        named = _FIELD.fullmatch(words)
        title, rest = (named[1].strip(), named[2].strip()) if named else (words, "")
        if named and _KEYS.get(title.lower()) == "label" and rest and not row[0].isspace():
            raise self.error_at(line, "move `label:` to the top of the file, above the text.")
        if not item and (name := _section_name(title)):
            level = len(heading[1]) if heading else 0
            self._sections.append(_Section(name, level, [(line, [rest])] if rest else []))
            return self._sections[-1]
        if (heading or (named and not rest)) and (close := suggest(title, _SECTIONS, cutoff=0.85)):
            raise self.error_at(line, f"unknown section `{title}`; did you mean `{close}`?")
        if section is None:
            return None
        if heading:
            return section if 0 < section.level < len(heading[1]) else None
        follows_text = bool(self._rows[line - 2].strip())
        if item:
            section.items.append((line, [item[1]]))
        elif row.endswith(":") and not row[0].isspace():
            return None if section.items and not section.level else section
        elif section.items and (row[0].isspace() or (follows_text and row[0].islower())):
            section.items[-1][1].append(" " + row.strip())
        elif section.items and not section.level and not follows_text:
            return None
        else:
            section.items.append((line, [row.strip()]))
        return section

    def _items(self, name: str) -> list[tuple[int, str]]:
        items = (
            item for section in self._sections if section.name == name for item in section.items
        )
        return [(line, text) for line, parts in items if (text := "".join(parts).strip())]

    def _add_check(self, line: int, check: dict[str, Any]) -> None:
        self.lines["checks", len(self.data["checks"])] = line
        self.data["checks"].append(check)

    def _read_budget(self, text: str) -> None:
        if not text:
            return
        lowered = text.lower()
        attempts = [a or b for a, b in _ATTEMPTS.findall(lowered)]
        times = list(durations.PART.finditer(lowered))
        leftover = _FILLER.sub("", durations.PART.sub("", _ATTEMPTS.sub("", lowered)))
        time = lowered[times[0].start() : times[-1].end()] if times else ""
        if leftover or len(attempts) > 1 or durations.PART.sub("", time).strip():
            self.unread_budget = text
            return
        limits = {"attempts": "".join(attempts), "time": time}
        self.data["limits"] = {key: value for key, value in limits.items() if value}
        self.lines[("limits",)] = self._items("budget")[0][0]


def _section_name(title: str) -> str | None:
    return _SECTIONS.get(title.strip("#*_:. …").lower())


def read_check(item: str) -> dict[str, Any]:
    """One proof, in words, as a contract's check."""
    if run := _RUN.fullmatch(item):
        return {"run": run[2].strip()}
    if file := _FILE.fullmatch(item):
        return {"file": file[1], "contains": re.findall(r"`([^`]+)`", file[2])}
    return {"judge": item}


def read_checks(text: str) -> list[dict[str, Any]]:
    """Proofs typed one to a line, with or without bullets."""
    rows = (row.strip() for row in text.splitlines())
    return [read_check(item[1] if (item := _ITEM.fullmatch(row)) else row) for row in rows if row]
