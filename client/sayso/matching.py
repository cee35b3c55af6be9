"""Whether a rule or a grant is about a given action."""

import json
import re
import shlex
from collections.abc import Iterable
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from sayso.actions import Action
from sayso.schema import AtLeastOne, OneLine, Strict, shaped

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_Identifier = Annotated[
    str, shaped(r"[a-z0-9_.@+*?-]+", "use lower case, with * as a wildcard and [a, b] for a list")
]


class Asked(NamedTuple):
    """All that a rule can know. Only a run's gates have a project."""

    action: Action
    agent: str
    project: str | None = None


def fits(value: str, patterns: Iterable[str]) -> bool:
    """In a pattern, only `*` and `?` are special."""
    return any(fnmatchcase(value, pattern.replace("[", "[[]")) for pattern in patterns)


def _number(value: object) -> Decimal | None:
    """Not `1,240`, which is another amount in another country."""
    if isinstance(value, str):
        return Decimal(value) if _PLAIN_NUMBER.fullmatch(value) else None
    plain = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return Decimal(str(value)) if plain else None


def _bound(value: object) -> Decimal:
    if (number := _number(value)) is None:
        raise ValueError("write a plain number, such as 1000 or 99.50")
    return number


Bound = Annotated[Decimal, BeforeValidator(_bound)]


class Condition(Strict):
    """On one value in `params`. Patterns alone stand for `like`."""

    like: AtLeastOne[OneLine] | None = None
    over: Bound | None = None
    at_least: Bound | None = None
    under: Bound | None = None
    at_most: Bound | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if bool(self.like) == bool(self._bounds):
            raise ValueError("give either patterns, or bounds such as {over: 1000}")
        if self.like and any(re.match(r"[<>]=? ?\d", pattern) for pattern in self.like):
            raise ValueError("write a bound as {over: 1000} or {at_most: 1000}")
        return self

    @property
    def _bounds(self) -> list[Decimal]:
        return [b for b in (self.over, self.at_least, self.under, self.at_most) if b is not None]

    def holds(self, value: object) -> bool | None:
        """None if the value cannot be read, or is a list whose items disagree."""
        if isinstance(value, list):
            answers = {self.holds(item) for item in value}
            # Each of several amounts may be within a bound that their sum is not.
            return answers.pop() if self.like and len(answers) == 1 else None
        if self.like:
            if value is None or isinstance(value, dict):
                return None
            return fits(value if isinstance(value, str) else json.dumps(value), self.like)
        number = _number(value)
        # Whoever wrote `at_most: 50` was not thinking of -5000.
        if number is None or number < 0 <= min(self._bounds):
            return None
        return (
            (self.over is None or number > self.over)
            and (self.at_least is None or number >= self.at_least)
            and (self.under is None or number < self.under)
            and (self.at_most is None or number <= self.at_most)
        )

    def __str__(self) -> str:
        given = {name: value for name, value in self if value is not None}
        bounds = (f"{name.replace('_', ' ')} {value}" for name, value in given.items())
        return " or ".join(self.like) if self.like else " and ".join(bounds)


_Condition = Annotated[
    Condition, BeforeValidator(lambda v: {"like": v} if isinstance(v, str | list) else v)
]


class Match(Strict):
    """Every field that is given must match."""

    kind: AtLeastOne[_Identifier] = ["*"]
    target: AtLeastOne[OneLine] = ["*"]
    agent: AtLeastOne[_Identifier] = ["*"]
    project: AtLeastOne[_Identifier] | None = None
    params: dict[Annotated[OneLine, Field(max_length=200)], _Condition] = {}

    def unread(self, asked: Asked) -> list[str] | None:
        """None if it does not match. Otherwise, the params that it could not read: with any of
        those, it only may match."""
        action = asked.action
        fields = ((action.kind, self.kind), (action.target, self.target), (asked.agent, self.agent))
        if not all(fits(value, patterns) for value, patterns in fields):
            return None
        if self.project and not (asked.project and fits(asked.project, self.project)):
            return None
        answers = {name: c.holds(value_of(action.params, name)) for name, c in self.params.items()}
        if False in answers.values():
            return None
        return [name for name, answer in answers.items() if answer is None]

    def vouches_for(self, action: Action) -> bool:
        """The kind of a command is only its caller's claim, so to wave one through takes a look at
        the command itself."""
        return "argv" not in action.params or "argv" in self.params


def value_of(params: dict[str, Any], name: str) -> object:
    """`a.b` is the key `b` inside `a`. If a key is also spelt so, there is no telling which."""
    nested: Any = params
    for key in name.split("."):
        nested = nested.get(key) if isinstance(nested, dict) else None
    if "." in name and name in params:
        return params[name] if nested is None else None
    if name == "argv" and isinstance(nested, list) and all(isinstance(a, str) for a in nested):
        return shlex.join(nested)
    return nested
