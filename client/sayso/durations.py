"""Lengths of time as people write them: `90s`, `10m`, `1h30m`, `2 days`."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

YEAR = 365 * 86400
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
PART = re.compile(
    r"([0-9]{1,9}(?:\.[0-9]{1,3})?)\s*"
    r"(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)(?![a-z])",
    re.IGNORECASE | re.ASCII,
)


def parse(text: str) -> int:
    """Whole seconds."""
    parts = PART.findall(text)
    if not parts or PART.sub("", text).strip():
        raise ValueError("write a length of time with its unit, such as 90s, 10m or 2h")
    return round(sum(float(number) * _UNITS[unit[0].lower()] for number, unit in parts))


def describe(seconds: float) -> str:
    """Rounded for reading, such as `23 h`."""
    for size, unit, least in ((86400, "days", 2), (3600, "h", 2), (60, "min", 1)):
        if seconds >= size * least:
            return f"{round(seconds / size)} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 or seconds == int(seconds) else f"{seconds:.1f} s"


Seconds = Annotated[
    int,
    BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value),
    Field(ge=1, le=YEAR),
]
