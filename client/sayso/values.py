"""Python values as an action's params, and back. Nothing that a value holds is left unshown."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from enum import Enum
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter, ValidationError
from pydantic.errors import PydanticUserError
from pydantic_core import to_jsonable_python

from sayso import canonical
from sayso.errors import BadInput
from sayso.schema import explain


def encode(name: str, value: Any) -> Any:
    try:
        encoded = _plain(value)
        canonical.dumps(encoded)
    except RecursionError:
        raise BadInput(f"`{name}` cannot be shown to a person: it contains itself.") from None
    except ValueError as error:
        raise BadInput(f"`{name}` cannot be shown to a person: {error}.") from None
    return encoded


def copy(name: str, value: Any) -> Any:
    try:
        return deepcopy(value)
    except TypeError as error:
        raise BadInput(f"`{name}` cannot be copied, so it could change unseen: {error}.") from None


def same(one: Any, other: Any) -> bool:
    """As JSON, where true is not 1."""
    return canonical.dumps(one) == canonical.dumps(other)


def decode(name: str, amended: Any, shape: Any) -> Any:
    """A person's amendment as a value of that type, if the value is exactly what they approved."""
    try:
        value = TypeAdapter(shape).validate_json(json.dumps(amended), by_name=True)
    except ValidationError as error:
        why = explain(error.errors()[0])[1]
        raise BadInput(f"The amended `{name}` does not fit its type: {why}.") from None
    except PydanticUserError:
        raise BadInput(f"The amended `{name}` cannot be turned into a {shape}.") from None
    if not same(read := encode(name, value), amended):
        wanted, got = json.dumps(amended), json.dumps(read)
        raise BadInput(f"`{name}` was amended to {wanted}, which its type would turn into {got}.")
    return value


def _plain(value: Any) -> Any:
    match value:
        case Enum():
            return _plain(value.value)
        case None | bool() | str():
            return value
        case float() if not math.isfinite(value):
            raise ValueError(f"it holds {value}, which is not a number")
        case int() | float():
            return value if abs(value) < 2**53 else repr(value)
        case BaseModel():
            # Not model_dump(), whose exclusions and serializers could hide what the code will see.
            fields = [*type(value).model_fields, *(value.model_extra or ())]
            shown = {field: _plain(getattr(value, field)) for field in fields}
            return shown["root"] if value.__pydantic_root_model__ else shown
        case Mapping():
            return _mapping(value)
        case list() | tuple():
            return [_plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(_plain, value), key=canonical.dumps)
        case Secret() | SecretStr() | SecretBytes() | Iterator():
            raise ValueError(f"it holds a {type(value).__name__}, whose contents are hidden")
        case _ if dataclasses.is_dataclass(value):
            return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return to_jsonable_python(value, fallback=_refuse)


def _mapping(value: Mapping[Any, Any]) -> dict[str, Any]:
    keys = [key if isinstance(key, str) else json.dumps(key) for key in map(_plain, value)]
    if len(set(keys)) < len(keys):
        raise ValueError("two of its keys look the same")
    return dict(zip(keys, map(_plain, value.values()), strict=True))


def _refuse(value: Any) -> None:
    raise ValueError(f"it holds a {type(value).__name__}, which has no JSON form")
