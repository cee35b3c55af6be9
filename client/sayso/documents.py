"""Reads the files that people write, and names the file, line and field of a mistake."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from sayso.canonical import MAX_BYTES, MAX_DEPTH
from sayso.errors import BadInput
from sayso.schema import explain, field_name
from sayso.text import HIDDEN, code_point

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]
_MAX_VALUES = 100_000
_QUOTE = "Put quotes around text that starts with a symbol or has `: ` in it."
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep."
_TOO_LARGE = "the file is over the limit of 1 MB."
# What comes with text that is pasted from a page or a chat. The parser's own words name none of it.
_PASTED = {
    r"^```": "remove this Markdown code fence.",
    r"^ *\t": "this is not valid YAML: the line is indented with a tab. Use spaces.",
    r"^ *(?:- )?(?:[\w-]*+:|-)?[^\S \t\r\n]": "replace the no-break space here with a plain one.",
}


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: {_TOO_LARGE}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None


def require_small(name: str, text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise BadInput(f"{name}: {_TOO_LARGE}")


class Document:
    """Plain data, with the line that each value came from."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.data: Any = {}
        self.lines: dict[Place, int] = {}

    def error(self, place: Place, message: str) -> BadInput:
        known = (place[:n] for n in range(len(place), -1, -1) if place[:n] in self.lines)
        line = self.lines.get(next(known, ()), 1)
        return self.error_at(line, f"{field_name(place)}: {message}" if place else message)

    def error_at(self, line: int, message: str) -> BadInput:
        return BadInput(f"{self.name}:{line}: {message}")

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.error(*explain(error.errors()[0])) from None


class _Anchor(NamedTuple):
    """A value, and what each use of it costs."""

    value: Any
    values: int
    characters: int
    depth: int


class Yaml(Document):
    """YAML in which every scalar is text until a schema says otherwise, so `no` and `1.10` keep
    their spelling. It is built from parser events, so that limits apply while it is read."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        require_small(name, text)
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = self._deepest = 0
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)
        try:
            starts = (e for e in self._events if isinstance(e, yaml.DocumentStartEvent))
            for number, _ in enumerate(starts):
                event = next(self._events)
                value = self._value(event, ())
                if number == 0:
                    self.data = value or {}
                elif value:
                    raise self._at(event, "a second document starts here. Keep one to a file.")
        except yaml.MarkedYAMLError as error:
            raise self._malformed(error, text) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise self.error_at(line, "remove the control character on this line.") from None

    def _malformed(self, error: yaml.MarkedYAMLError, text: str) -> BadInput:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):
            return self.error_at(line, _TOO_DEEP)
        # The parser may notice a mistake only on the line after it.
        rows = list(enumerate(text.split("\n", line)[:line], start=1))[-2:]
        for number, row in reversed(rows):
            for pattern, message in _PASTED.items():
                if re.match(pattern, row):
                    return self.error_at(number, message)
        context = f" {error.context}" if error.context else ""
        return self.error_at(line, f"this is not valid YAML: {error.problem}{context}. {_QUOTE}")

    def _at(self, event: Any, message: str) -> BadInput:
        return self.error_at(event.start_mark.line + 1, message)

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._at(event, f"`*{event.anchor}` names no anchor. {_QUOTE}")
            anchor = self._anchors[event.anchor]
            self._spend(event, anchor.values, anchor.characters, len(place) + anchor.depth)
            return anchor.value
        if event.tag:
            raise self._at(event, f"`{event.tag}` reads as a YAML tag. {_QUOTE}")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._spend(event, 1, len(getattr(event, "value", "")), len(place))
        value: Any
        if isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, n)) for n, item in enumerate(self._children())]
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        else:
            value = self._text(event)
        if event.anchor:
            cost = self._values - values, self._characters - characters, self._deepest - len(place)
            self._anchors[event.anchor] = _Anchor(value, *cost)
        self._deepest = max(self._deepest, deepest)
        return value

    def _text(self, event: Any) -> str:
        """With one of these, a pattern looks right and matches nothing, so its rule is lost."""
        text: str = event.value
        if not event.style and re.fullmatch(r"[“„‘][^“”‘’]*[”“’]", text):
            raise self._at(event, "these quotes are curly, and so part of the text. Use \" or '.")
        if not event.style and (hidden := HIDDEN.search(text[:1] + text[-1:].strip("\ufe0f"))):
            raise self._at(event, f"remove the hidden character {code_point(hidden[0])} here.")
        return text

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._at(key, f"a key must be plain text. {_QUOTE}")
            if (name := self._text(key)) in mapping:
                raise self._at(key, f"`{name}` appears twice. Keep one, or merge them.")
            self._spend(key, 0, len(name), len(place))
            self.lines[(*place, name)] = key.start_mark.line + 1  # type: ignore[union-attr]
            mapping[name] = self._value(next(self._events), (*place, name))
        return self._merged(mapping, place) if "<<" in mapping else mapping

    def _merged(self, mapping: dict[str, Any], place: Place) -> dict[str, Any]:
        """`<<: *a` supplies the keys that are not given beside it. Of several, the first wins."""
        given = mapping.pop("<<")
        for other in given if isinstance(given, list) else [given]:
            if not isinstance(other, dict):
                raise self.error((*place, "<<"), "give an anchor of keys with values, as in *name")
            mapping.update({key: value for key, value in other.items() if key not in mapping})
        return mapping

    def _spend(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth >= MAX_DEPTH:
            raise self._at(event, _TOO_DEEP)
        self._values += values
        self._characters += characters
        if self._values > _MAX_VALUES or self._characters > MAX_BYTES:
            raise self._at(event, "with its aliases expanded, this is over 1 MB or 100,000 values.")
