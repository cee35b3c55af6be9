"""JSON with exactly one meaning: strict reading, RFC 8785 writing, and digests."""

import hashlib
import json
from typing import Any

import rfc8785

MAX_DEPTH = 64
MAX_BYTES = 1_000_000
_INEXACT = "it holds a number that JSON cannot carry exactly; send it as a string"
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def dumps(value: Any) -> bytes:
    """The RFC 8785 form. Raises ValueError for a value that would not read back the same."""
    try:
        return _ENCODER.encode(value).encode() if _plain(value, 0) else rfc8785.dumps(value)
    except (UnicodeEncodeError, rfc8785.CanonicalizationError) as error:
        raise ValueError("it holds text that is not valid Unicode") from error


def loads(data: bytes | str) -> Any:
    """Raises ValueError for anything that two JSON parsers could read differently."""
    try:
        text = data.decode("utf-8-sig") if isinstance(data, bytes) else data
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def strict(data: bytes | str) -> Any:
    """As `loads`, and also refuses what `dumps` would."""
    dumps(value := loads(data))
    return value


def _plain(value: Any, depth: int) -> bool:
    """Whether the standard encoder, which is three times as fast, writes it as RFC 8785 does. They
    differ on floats, and on the order of keys beyond ASCII. It also checks depth and numbers."""
    if isinstance(value, dict):
        plain, children = all(type(key) is str and key.isascii() for key in value), value.values()
    elif isinstance(value, list | tuple):
        plain, children = True, value  # type: ignore[assignment]
    elif isinstance(value, int | float) and not abs(value) < 2**53:
        raise ValueError(_INEXACT)
    else:
        return value is None or isinstance(value, int | str)
    if depth >= MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    for child in children:
        if type(child) is not str and child is not None:
            plain &= _plain(child, depth + 1)
    return plain


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} appears twice")
        mapping[key] = value
    return mapping


def _exact_float(text: str) -> float:
    """Seventeen digits are some encoders' way of writing a double. More would be lost."""
    value, digits = float(text), text.lower().partition("e")[0].replace(".", "").strip("-0")
    if len(digits) > 17 or (digits and not value):
        raise ValueError(_INEXACT)
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, sort_keys=True, separators=(",", ":")
)
_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=_exact_float, parse_constant=_refuse_constant
)
