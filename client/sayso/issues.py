"""Reads a Markdown issue: its header lines, its body, and the lists that say when it is done.

It goes line by line, because CommonMark would fold a bare `Invariants:` into the list item above.
"""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from sayso.documents import Document, Yaml
from sayso.errors import BadInput
from sayso.limits import Budget
from sayso.proofs import ITEM, is_mechanical, read_proof
from sayso.schema import suggest
from sayso.text import shorten

_KEYS = {"label": "label", "labels": "label", "title": "title"}
_TEMPLATE_KEYS = ("name", "about", "description", "assignees", "projects", "type")
_CONTRACT_KEYS = ("writes", "protect", "limits")
_SECTIONS = {
    "proof": re.compile(r"proofs?( \(.*\))?|done when\b.*|acceptance criteria|definition of done"),
    "invariants": re.compile(r"invariants?"),
    "budget": re.compile(r"budgets?"),
}
_SECTION_TITLES = (*_SECTIONS, "done when", "acceptance criteria", "definition of done")
_LOOKALIKES = ("variants", "variant", "roof", "proofed", "budgeted", "budgeting")
_ASIDE = re.compile(r"notes?|out of scope|non-goals?|not needed|context|background|links|see also")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FIELD = re.compile(r" {0,3}[*_]{0,2}([A-Za-z][A-Za-z\s()-]{0,40})[*_]{0,2}:[*_]{0,2}(.*)")
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d{1,3}[.)])\s+)?(`{3,}+(?!.*`)|~{3,})")
_RULE = re.compile(r"\s*(?:-{3,}|={3,}|\*{3,})")
# What GitHub's templates leave behind.
_UNWRITTEN = re.compile(r"^[ \t]*<!--.*?(?:-->|\Z)|^_No response_$", re.DOTALL | re.MULTILINE)


@dataclass
class _Section:
    """`level` is the heading's depth, or 0 for one that a line such as `Proof:` started."""

    name: str
    level: int
    items: list[tuple[int, list[str]]] = field(default_factory=list)
    listed: bool = False


class Issue(Document):
    """Its data has the shape of a draft contract. Faults in the body wait in `faults`, since an
    issue that goes to a person needs no checks."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        text = re.sub(r"\r\n?", "\n", text)
        if (at := text.find("\0")) >= 0:
            raise self.error_at(text.count("\n", 0, at) + 1, "remove the NUL on this line.")
        self._rows = _rows(_UNWRITTEN.sub(lambda found: "\n" * found[0].count("\n"), text))
        self._heading = self._above = ""
        self._sections: list[_Section] = []
        self.faults: list[BadInput] = []
        self.stray_labels: list[tuple[int, str]] = []
        """Lines that may have been meant as labels, and were not read as such."""
        self.unread_budget = ""
        start = self._read_header()
        self._read_body(start)
        body = "\n".join(_rows(text)[start:]).strip()
        if not body and not self.data.get("title") and not self._heading:
            raise self.error_at(1, "the issue is empty. Give it a title and say what is wanted.")
        fallback = shorten(self._heading or PurePath(name).stem, 300)
        self.data["title"] = self.data.get("title") or fallback
        # A line above the header that did not become the title is still part of what was asked.
        above = self._above * (self._above != self.data["title"])
        self.data["goal"] = f"{above}\n\n{body}".strip() or self.data["title"]
        self.data["checks"] = []
        for line, item in self._items("proof"):
            self._add_checks(line, read_proof(item))
        for line, item in self._items("invariants"):
            self._add_checks(line, [{"judge": f"This still holds: {item}"}])
        if budget := self._items("budget"):
            self._read_budget(budget[0][0], ", ".join(item for _, item in budget))

    def _read_header(self) -> int:
        """Take `label:` and `title:` from the top. Returns the index of the body's first row."""
        index, matter = 0, False
        while index < len(self._rows):
            row = self._rows[index]
            heading, named = _HEADING.fullmatch(row), _FIELD.fullmatch(row)
            key = named[1].strip().lower() if named else ""
            if row == "---" and not (matter or self.data) and "---" in self._rows[index + 1 :]:
                index, matter = self._read_front_matter(index), True
            elif heading and not (self._heading or self.data or _section_name(heading[2])):
                self._heading = self._above = heading[2].strip("# ")
            elif named and key in _KEYS:
                index = self._read_field(index, key, named[2].strip())
            elif key in _CONTRACT_KEYS:
                raise self.error_at(index + 1, f"an issue cannot set `{key}`. Use a YAML contract.")
            elif key and (close := suggest(key, _KEYS, cutoff=0.8)):
                raise self.error_at(index + 1, f"unknown key `{key}`; did you mean `{close}`?")
            elif _is_text(row) and not (self._heading or self.data) and self._is_title(index):
                self._heading = self._above = row.strip("*_ ")
            elif _is_text(row):
                self._heading = self._heading or (heading[2].strip("# ") if heading else "")
                break
            index += 1
        return index

    def _is_title(self, index: int) -> bool:
        """Whether this row stands alone above a header. No check may be lost by taking it so."""
        named = _FIELD.fullmatch(next(filter(_is_text, self._rows[index + 1 :]), ""))
        row = self._rows[index]
        plain = not (
            _section_name(row.partition(":")[0]) or is_mechanical(row) or _FENCE.match(row)
        )
        return bool(plain and named and suggest(named[1].strip(), _KEYS, cutoff=0.8))

    def _read_field(self, index: int, key: str, value: str) -> int:
        line, items = index + 1, []
        while not value and (item := ITEM.fullmatch("".join(self._rows[index + 1 : index + 2]))):
            items.append(item[1])
            index += 1
        quoted = re.fullmatch(r"\"([^\"]*)\"|'([^']*)'", value)
        self._set(line, key, value[1:-1] if quoted else value or ", ".join(items))
        if _KEYS[key] == "label":
            self._note_continuation(index)
        return index

    def _note_continuation(self, index: int) -> None:
        for line, row in enumerate(self._rows[index + 1 : index + 20], start=index + 2):
            if not (row[:1].isspace() or ITEM.fullmatch(row) or self._rows[line - 2].endswith(",")):
                break
            self.stray_labels.append((line, row))

    def _read_front_matter(self, start: int) -> int:
        end = self._rows.index("---", start + 1)
        matter = Yaml(self.name, "\n" * (start + 1) + "\n".join(self._rows[start + 1 : end]))
        if not isinstance(matter.data, dict):
            raise self.error_at(start + 2, "front matter holds `label:` and `title:` lines.")
        for key, value in matter.data.items():
            if key.lower() in _KEYS:
                self._set(matter.lines[(key,)], key.lower(), value)
            elif key.lower() not in _TEMPLATE_KEYS:
                close = suggest(key, _KEYS)
                fix = f"did you mean `{close}`?" if close else "use label, title"
                raise matter.error((key,), f"unknown key; {fix}")
        return end

    def _set(self, line: int, key: str, value: Any) -> None:
        if (key := _KEYS[key]) in self.data:
            raise self.error_at(line, f"`{key}` appears twice. Keep one; commas separate labels.")
        self.data[key], self.lines[(key,)] = value, line

    def _read_body(self, start: int) -> None:
        section: _Section | None = None
        fence, opened = "", 0
        for line, row in enumerate(self._rows[start:], start=start + 1):
            marks = _FENCE.match(row)
            if fence or marks:
                if marks and not fence:
                    fence, opened = marks[1], line
                elif marks and marks[1].startswith(fence):
                    fence = ""
                if section:
                    section.items = section.items or [(line, [])]
                    section.items[-1][1].append("\n" + row)
            elif _RULE.fullmatch(row):
                section = None if section and section.items else section
            elif row.strip():
                section = self._read_row(line, row, section)
        if fence:
            self.faults.append(self.error_at(opened, "this code block is never closed. Close it."))

    def _read_row(self, line: int, row: str, section: _Section | None) -> _Section | None:
        """Returns the section that is open after this row."""
        heading, item = _HEADING.fullmatch(row), ITEM.fullmatch(row)
        words = heading[2] if heading else item[1] if item else row
        named = _FIELD.fullmatch(words)
        title, rest = (named[1].strip(), named[2].strip()) if named else (words, "")
        labels = heading or (named and not (item and rest))
        if _KEYS.get(title.lower()) == "label":
            self.stray_labels.append((line, rest))
            self._note_continuation(
                line - 1 + (not rest and not "".join(self._rows[line : line + 1]))
            )
        if (labels or (not item and len(words) < 16)) and (name := _section_name(title)):
            level = len(heading[1]) if heading else 0
            self._sections.append(_Section(name, level, [(line, [rest])] if rest else []))
            return self._sections[-1]
        close = labels and suggest(_bare(title), _SECTION_TITLES, 0.8)
        if close and _bare(title) not in _LOOKALIKES:
            self.faults.append(
                self.error_at(line, f"unknown section `{title}`; did you mean `{close}`?")
            )
        if section and labels and _ASIDE.fullmatch(title.lower()):
            section = None
        elif section and heading:
            nested = len(heading[1]) > section.level if section.level else not section.items
            section = section if nested else None
        elif section:
            section = self._add_row(line, row, section)
        if section is None and is_mechanical(words):
            fix = "Move it under `Proof:`, or reword it."
            self.faults.append(self.error_at(line, f"this reads as a check, but is not one. {fix}"))
        return section

    def _add_row(self, line: int, row: str, section: _Section) -> _Section | None:
        follows_text = bool(self._rows[line - 2].strip())
        if item := ITEM.fullmatch(row):
            section.items.append((line, [item[1]]))
            section.listed = True
        elif is_mechanical(row.strip()):
            section.items.append((line, [row.strip()]))
        elif row.rstrip("*_").endswith(":") and not row[0].isspace():
            pass
        elif section.items and (row[0].isspace() or (follows_text and row[0].islower())):
            section.items[-1][1].append(" " + row.strip())
        elif not follows_text and (section.listed or (section.items and not section.level)):
            return section if section.level else None
        else:
            section.items.append((line, [row.strip()]))
        return section

    def _items(self, name: str) -> list[tuple[int, str]]:
        items = (item for s in self._sections if s.name == name for item in s.items)
        return [(line, text) for line, parts in items if (text := "".join(parts).strip())]

    def _add_checks(self, line: int, checks: list[dict[str, Any]]) -> None:
        for check in checks:
            self.lines["checks", len(self.data["checks"])] = line
            self.data["checks"].append(check)

    def _read_budget(self, line: int, text: str) -> None:
        try:
            self.data["limits"] = Budget.parse(text).model_dump(exclude_none=True)
            self.lines[("limits",)] = line
        except ValueError:
            self.unread_budget = text


def _rows(text: str) -> list[str]:
    return [row.rstrip() for row in text.split("\n")]


def _is_text(row: str) -> bool:
    return bool(row.strip()) and not _RULE.fullmatch(row)


def _bare(title: str) -> str:
    return " ".join(re.sub(r"^[\W_]+", "", title).strip("#*_:. …").lower().split())


def _section_name(title: str) -> str | None:
    words = _bare(title)
    return next((name for name, pattern in _SECTIONS.items() if pattern.fullmatch(words)), None)
