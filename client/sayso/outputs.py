"""Typed outputs. A shape is a word, choices such as `a | b`, a list of one shape, or fields."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from sayso.paths import RepositoryPath

_WORDS: dict[str, Any] = {
    "text": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "path": RepositoryPath,
}
_MOST_ITEMS = 1000


def choices(shape: object) -> list[str]:
    """The values that a route can test for. Other shapes have none."""
    if shape == "boolean":
        return ["true", "false"]
    parts = [part.strip() for part in shape.split("|")] if isinstance(shape, str) else []
    return parts if len(parts) > 1 and all(parts) else []


def reader(shape: object) -> TypeAdapter[Any]:
    """Every field is required, no other is allowed, and nothing is converted."""
    return TypeAdapter(_type(shape))


def _type(shape: object) -> Any:
    if isinstance(shape, str) and shape in _WORDS:
        return Annotated[_WORDS[shape], Field(strict=True)]
    if listed := choices(shape):
        return Literal[tuple(listed)]
    if isinstance(shape, list) and len(shape) == 1:
        return Annotated[list[_type(shape[0])], Field(max_length=_MOST_ITEMS)]  # type: ignore[misc]
    if not (isinstance(shape, dict) and shape):
        raise ValueError(
            f"a type is {', '.join(_WORDS)}, choices such as `small | large`, "
            "a list such as [text], or fields such as {name: text}"
        )
    for name in shape:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
            raise ValueError(f"name the field `{name}` with lower-case letters, digits and _")
    fields = {name: _type(inner) for name, inner in shape.items()}
    return with_config(ConfigDict(extra="forbid"))(TypedDict("Output", fields))  # type: ignore[operator]


def _usable(shape: dict[str, Any]) -> dict[str, Any]:
    _type(shape)
    return shape


Shape = Annotated[dict[str, Any], AfterValidator(_usable)]
