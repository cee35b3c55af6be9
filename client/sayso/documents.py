"""Reads the files that people write, and names the file, line and field of a mistake."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from sayso.canonical import MAX_BYTES, MAX_DEPTH
from sayso.errors import BadInput
from sayso.schema import explain, field_name

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]
_MAX_VALUES = 100_000
_QUOTE = "Put quotes around text that starts with a symbol or has `: ` in it."


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: the file is over the limit of 1 MB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None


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


class Yaml(Document):
    """YAML in which every scalar is text until a schema says otherwise, so `no` and `1.10` keep
    their spelling. It is built from parser events, so that limits apply while it is read."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._characters = 0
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
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            context = f" {error.context}" if error.context else ""
            raise self.error_at(
                line,
                f"this is not valid YAML: {error.problem}{context}. Indent with spaces. {_QUOTE}",
            ) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise self.error_at(line, "remove the control character on this line.") from None

    def _at(self, event: Any, message: str) -> BadInput:
        return self.error_at(event.start_mark.line + 1, message)

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, event.start_mark.line + 1)
        values, characters = self._values, self._characters
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._at(event, f"`*{event.anchor}` names no anchor. {_QUOTE}")
            value, *cost = self._anchors[event.anchor]
            self._spend(event, *cost)
            return value
        if event.tag:
            raise self._at(event, f"`{event.tag}` reads as a YAML tag. {_QUOTE}")
        if len(place) >= MAX_DEPTH:
            raise self._at(event, f"this is nested more than {MAX_DEPTH} levels deep.")
        self._spend(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, n)) for n, item in enumerate(self._children())]
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        else:
            value = event.value
        if event.anchor:
            cost = [self._values - values, self._characters - characters]
            self._anchors[event.anchor] = (value, cost[0], cost[1])
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._at(key, f"a key must be plain text. {_QUOTE}")
            if key.value in mapping:
                raise self._at(key, f"`{key.value}` appears twice. Keep one, or merge them.")
            self.lines[(*place, key.value)] = key.start_mark.line + 1  # type: ignore[union-attr]
            mapping[key.value] = self._value(next(self._events), (*place, key.value))
        return mapping

    def _spend(self, event: Any, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > _MAX_VALUES or self._characters > MAX_BYTES:
            raise self._at(event, "with its aliases expanded, this is over 1 MB or 100,000 values.")
