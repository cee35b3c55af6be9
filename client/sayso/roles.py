"""A role says how an agent is run: with what, told what, and able to reach what."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sayso.schema import AtLeastOne, Many, Name, OneLine, Strict, Text, shaped

Tier = Literal["cheap", "standard", "strong"]
Tool = Literal["read", "edit", "shell"]
TIERS: tuple[Tier, ...] = ("cheap", "standard", "strong")
READ_ONLY = frozenset({"evaluator", "planner", "reader", "researcher"})


def _absolute(path: str) -> str:
    if not path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError("give an absolute path on the worker's machine")
    return path


Host = Annotated[
    str,
    AfterValidator(str.lower),
    shaped(
        r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:[0-9]{1,5})?",
        "write a host as example.com, *.example.com or example.com:8443",
    ),
]
ModelName = Annotated[str, shaped(r"\w[\w./:@\[\]-]{0,199}", "give a tier, or a model's name")]


class Role(Strict):
    instructions: Annotated[Text, Field(max_length=20_000)] | None = None
    runner: OneLine | None = None
    model: ModelName = "cheap"
    """A tier, or a name that the runner knows."""
    tools: AtLeastOne[Tool] | None = None
    read: Many[Annotated[OneLine, AfterValidator(_absolute)]] = []
    hosts: Many[Host] = []
    skills: Many[Name] = []


BUILT_IN = {
    "maker": Role(
        instructions="Make the smallest change that meets the goal and passes the checks."
    ),
    "evaluator": Role(
        instructions="Try to refute the change. Look for skipped or weakened tests, a narrowed "
        "condition, stale output and work left undone. If you are unsure, fail the check."
    ),
    "planner": Role(
        instructions="Map the repository, and propose the least work that meets the goal."
    ),
    "reader": Role(instructions="Answer from what you read, and do not guess."),
    "researcher": Role(instructions="Answer from sources, and quote the evidence for each claim."),
}
