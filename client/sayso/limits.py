"""What bounds a piece of work, and how much of each bound has been used."""

import re
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ByteSize, Field, ValidationError

from sayso import durations
from sayso.durations import Seconds
from sayso.schema import Strict, explain

SPENT = ("attempts", "time", "turns", "tokens", "cost")
"""These add up over a round. The others are peaks, and bound each command."""
PEAKS = ("memory", "processes", "output")
COUNTS = ("workers", "concurrency", "waves", "retries", "depth", "rounds")
"""These bound a whole graph, which also has its own time, turns, tokens and cost."""

_NUMBER = r"\d[\d,]{0,12}(?:\.\d{1,4})?\s?[km]?"
_COUNTED = re.compile(
    rf"\b({_NUMBER})\s+(attempt|turn|token)s?\b|\b(attempt|turn|token)s?\s*[:=]\s*({_NUMBER})\b"
)
_MONEY = re.compile(r"\$\s?(\d{1,6}(?:\.\d{1,4})?)|\b(\d{1,6}(?:\.\d{1,4})?)\s?(?:usd|dollars?)\b")
_FILLER = re.compile(
    r"\b(?:at most|up to|max|maximum|of|and|or|time|cost|total|in|limit)\b|[\s,;:.]"
)


def _count(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(_NUMBER, text := value.lower().strip()):
        number = float(text.replace(",", "").rstrip("km "))
        return number * {"k": 1000, "m": 1_000_000}.get(text[-1], 1)
    return value


def _sized(value: object) -> object:
    if isinstance(value, str) and not value.upper().endswith("B"):
        raise ValueError("write a size with its unit, such as 500MB or 4GB")
    return value


Attempts = Annotated[int, Field(ge=1, le=100)]
Count = Annotated[int, BeforeValidator(_count), Field(ge=1, le=10**12)]
Dollars = Annotated[
    float,
    BeforeValidator(lambda value: value.removeprefix("$") if isinstance(value, str) else value),
    Field(gt=0, le=1_000_000),
]
Size = Annotated[ByteSize, BeforeValidator(_sized), Field(ge=1000, le=10**13)]


class Limits(Strict):
    """For one round. `time` is working time over all its attempts, checks included."""

    attempts: Attempts = 2
    time: Seconds = 30 * 60
    turns: Count = 300
    tokens: Count = 30_000_000
    cost: Dollars = 20
    memory: Size = ByteSize(4 * 10**9)
    processes: Count = 512
    output: Size = ByteSize(50 * 10**6)


class GraphLimits(Strict):
    """For all of a graph's nodes together, the nested and the discovered too."""

    workers: Annotated[int, Field(ge=1, le=1000)] = 30
    concurrency: Attempts = 4
    waves: Attempts = 3
    retries: Annotated[int, Field(ge=0, le=1000)] = 10
    depth: Annotated[int, Field(ge=1, le=5)] = 3
    rounds: Attempts = 3
    time: Seconds = 4 * 3600
    turns: Count = 2000
    tokens: Count = 200_000_000
    cost: Dollars = 100


class Budget(Strict):
    """Some of the limits that add up, as a person writes them: `3 attempts, 10 minutes, $5`."""

    attempts: Count | None = None
    time: Seconds | None = None
    turns: Count | None = None
    tokens: Count | None = None
    cost: Dollars | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        lowered = text.lower()
        found = [(f"{b or c}s", a or d) for a, b, c, d in _COUNTED.findall(lowered)]
        found += [("cost", a or b) for a, b in _MONEY.findall(lowered)]
        rest = _MONEY.sub(";", _COUNTED.sub(";", lowered))
        if times := list(durations.PART.finditer(rest)):
            found.append(("time", rest[times[0].start() : times[-1].end()]))
        if (
            not found
            or len(dict(found)) < len(found)
            or _FILLER.sub("", durations.PART.sub("", rest))
        ):
            raise ValueError("write it like `3 attempts, 10 minutes, 100 turns, 2M tokens, $5`")
        try:
            return cls.model_validate(dict(found))
        except ValidationError as error:
            raise ValueError(explain(error.errors()[0])[1]) from None


class Amounts(BaseModel):
    """Limits as they stand, or use so far. Time is in seconds, cost in dollars, sizes in bytes."""

    attempts: int = 0
    time: float = 0
    turns: int = 0
    tokens: int = 0
    cost: float | None = None
    """None where no runner has reported one."""
    memory: int = 0
    processes: int = 0
    output: int = 0

    def describe(self, name: str) -> str:
        value = getattr(self, name)
        # A command that ends before the first look has no memory or processes to show.
        if value is None or (name in ("memory", "processes") and not value):
            return "not measured"
        if name == "time":
            return durations.describe(value)
        if name in ("memory", "output"):
            return ByteSize(value).human_readable(decimal=True, separator=" ").replace(".0 ", " ")
        if name == "cost":
            return f"${value:,.4f}" if 0 < value < 0.01 else f"${value:,.2f}"
        return f"{value:,}"

    def reached(self, limits: "Amounts", *names: str) -> str | None:
        """The first of these whose limit is used up."""
        return next((n for n in names if (getattr(self, n) or 0) >= getattr(limits, n)), None)


class Totals(Amounts):
    """For a whole run. A single task has none of a graph's counts."""

    workers: int | None = None
    concurrency: int | None = None
    waves: int | None = None
    retries: int | None = None
    depth: int | None = None
    rounds: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """Of a run's limits, those that it has."""
        return (*COUNTS, *SPENT[1:]) if self.workers else (*SPENT, *PEAKS)
