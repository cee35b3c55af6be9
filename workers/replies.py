"""Reads the JSON that an agent's output must end with. Anything unclear is no answer at all."""

import re
from collections.abc import Collection
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, StrictInt, TypeAdapter, ValidationError

from sayso import canonical
from sayso.schema import explain, field_name
from workers.attempts import UNUSABLE, Ruling
from workers.runners import Result

Value = TypeVar("Value")
_MOST_STARTS = 20


class _Judged(BaseModel):
    id: StrictInt
    verdict: Literal["pass", "fail"]
    evidence: str


def read(text: str, key: str, shape: TypeAdapter[Value]) -> Value:
    """The value in a closing `{"key": …}`. Raises ValueError, saying what is wrong."""
    try:
        return shape.validate_python(_closing(text, key))
    except ValidationError as error:
        place, message = explain(error.errors()[0])
        raise ValueError(f"{field_name((key, *place))}: {message}") from None


def answer(result: Result) -> str:
    if result.done.status != 0:
        raise ValueError(f"it {result.done.ending}")
    return result.answer


def unusable(error: ValueError) -> str:
    return f"{UNUSABLE}: {str(error).rstrip('.')}."


def _closing(text: str, key: str) -> Any:
    text = text.rstrip().removesuffix("```")
    starts = [found.start() for found in re.finditer(rf'\{{\s*"{key}"\s*:', text)]
    fault = f'its output must end with a JSON object that starts {{"{key}":'
    # The key may come again inside the answer.
    for start in reversed(starts[-_MOST_STARTS:]):
        try:
            return canonical.strict(text[start:])[key]
        except ValueError as error:
            if start == starts[-1]:
                fault = f"its output does not end with valid JSON ({error})"
    raise ValueError(fault)


def rulings(result: Result, numbers: Collection[int]) -> list[Ruling]:
    """An evaluator's. Anything but one clear verdict for each check fails them all."""
    seconds = result.done.seconds
    try:
        judged = read(answer(result), "checks", TypeAdapter(list[_Judged]))
        if sorted(item.id for item in judged) != sorted(numbers):
            raise ValueError(
                f"it must judge each of the checks {', '.join(map(str, numbers))} once"
            )
        if not all(item.evidence.strip() for item in judged):
            raise ValueError("a verdict has no evidence")
    except ValueError as error:
        said = f"{result.errors[-1000:]}\nThe evaluator gave no usable verdict: {error}.".lstrip()
        return [Ruling(number, False, said, seconds) for number in numbers]
    judged.sort(key=lambda item: item.id)
    return [Ruling(item.id, item.verdict == "pass", item.evidence, seconds) for item in judged]
