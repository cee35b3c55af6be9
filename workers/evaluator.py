"""Reads the evaluator's answer. Anything but one clear verdict for each check fails them all."""

import re
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, StrictInt, ValidationError

from sayso import canonical
from sayso.schema import explain, field_name
from workers.attempts import Ruling
from workers.runners import Result

_START = re.compile(r'\{\s*"checks"\s*:')


class _Judged(BaseModel):
    id: StrictInt
    verdict: Literal["pass", "fail"]
    evidence: str


class _Answer(BaseModel):
    checks: list[_Judged]


def rulings(result: Result, numbers: Collection[int]) -> list[Ruling]:
    done = result.done
    try:
        judged = _read(result, numbers)
    except ValueError as error:
        said = f"{result.errors[-1000:]}\nThe evaluator gave no usable verdict: {error}.".lstrip()
        return [Ruling(number, False, said, done.seconds) for number in numbers]
    return [Ruling(item.id, item.verdict == "pass", item.evidence, done.seconds) for item in judged]


def _read(result: Result, numbers: Collection[int]) -> list[_Judged]:
    if result.done.status != 0:
        raise ValueError(f"it {result.done.ending}")
    text = result.answer.rstrip().removesuffix("```")
    starts = [found.start() for found in _START.finditer(text)]
    if not starts:
        raise ValueError('its output must end with a JSON object that starts {"checks":')
    try:
        judged = _Answer.model_validate(canonical.strict(text[starts[-1] :])).checks
    except ValidationError as error:
        place, message = explain(error.errors()[0])
        raise ValueError(f"{field_name(place)}: {message}") from None
    except ValueError as error:
        raise ValueError(f"its output does not end with valid JSON ({error})") from None
    if sorted(item.id for item in judged) != sorted(numbers):
        raise ValueError(f"it must judge each of the checks {', '.join(map(str, numbers))} once")
    if not all(item.evidence.strip() for item in judged):
        raise ValueError("a verdict has no evidence")
    return sorted(judged, key=lambda item: item.id)
