"""What every schema of people's and agents' input shares: strictness, and plain errors."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from sayso.errors import BadInput

Item = TypeVar("Item")


def suggest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    close = difflib.get_close_matches(word.lower()[:100], list(choices), n=1, cutoff=cutoff)
    return close[0] if close else None


class Strict(BaseModel):
    """A misspelt key is an error, since ignoring it could loosen a rule or drop a check."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                close = suggest(str(key), cls.model_fields)
                fix = f"did you mean `{close}`?" if close else "use " + ", ".join(cls.model_fields)
                raise PydanticCustomError(
                    "unknown_key", "unknown key; {fix}", {"fix": fix, "key": key}
                )
        return value


def shaped(pattern: str, fix: str) -> AfterValidator:
    compiled = re.compile(pattern)

    def check(value: str) -> str:
        if not compiled.fullmatch(value):
            raise ValueError(fix)
        return value

    return AfterValidator(check)


Text = Annotated[str, shaped(r"\s*[^\s\0][^\0]*", "write some text here, with no NUL in it")]
OneLine = Annotated[Text, shaped(r"[^\r\n]*", "keep it to one line")]
Name = Annotated[
    str,
    shaped(
        r"[a-z0-9][a-z0-9._@+-]{0,63}",
        "use up to 64 lower-case letters, digits and . _ @ + -, starting with a letter or digit",
    ),
]
# One value may stand for a list of one. It stops at the first error: a million would fill memory.
Many = Annotated[
    list[Item], Field(fail_fast=True), BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]
AtLeastOne = Annotated[Many[Item], Field(min_length=1)]

_FIXES = {
    "missing": "this is required; add it",
    "too_short": "give at least one",
    "model_type": "expected keys with values here",
    "model_attributes_type": "expected keys with values here",
    "dict_type": "expected keys with values here",
    "list_type": "expected a list here",
    "string_type": "expected text here; put it in quotes",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
}


def explain(error: Mapping[str, Any]) -> tuple[tuple[str | int, ...], str]:
    """Where one of pydantic's errors is, and what to do about it."""
    place = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] == "unknown_key":
        place += (error["ctx"]["key"],)
    message = _FIXES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return place, message[0].lower() + message[1:]


def field_name(place: Iterable[str | int]) -> str:
    """Such as `checks[2].run`. Items count from 1, as checks do."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")


def checked(shape: Any, value: Item, subject: str) -> Item:
    """One value, such as a command's argument, held to a schema's type."""
    try:
        return TypeAdapter(shape).validate_python(value)  # type: ignore[no-any-return]
    except ValidationError as error:
        raise BadInput(f"{subject}: {explain(error.errors()[0])[1]}.") from None
