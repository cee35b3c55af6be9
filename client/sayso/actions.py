"""What an agent asks for: one exact action, and its own account of it."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sayso import canonical
from sayso.durations import YEAR
from sayso.schema import Many, OneLine, Strict, Text, shaped

# The questions that only Sayso itself may put.
QUESTION_KINDS = frozenset(
    {"escalation", "human_only", "scope", "plan", "conflict", "access", "finding"}
)

PUSHING_KINDS = ("push", "pull_request")

Kind = Annotated[
    str,
    shaped(
        r"[a-z][a-z0-9_.-]{0,63}",
        "use up to 64 lower-case letters, digits and _ . -, starting with a letter",
    ),
]
Target = Annotated[str, Field(max_length=2000), shaped(r"[^\0]+", "name a target, with no NUL")]


class Action(Strict):
    kind: Kind
    target: Target
    params: dict[str, Any] = {}

    @cached_property
    def text(self) -> bytes:
        """The bytes that the digest covers."""
        return canonical.dumps({"kind": self.kind, "target": self.target, "params": self.params})

    @property
    def digest(self) -> str:
        return canonical.digest(self.text)

    @model_validator(mode="after")
    def _has_a_digest(self) -> Self:
        if len(self.text) > canonical.MAX_BYTES:
            raise ValueError("the action is over the limit of 1 MB")
        return self


_Points = Annotated[Many[str], Field(max_length=1000)]


class Brief(Strict):
    """The agent's case. It is shown as a claim, and never routes or authorises anything."""

    recommendation: str = ""
    reasoning: str = ""
    evidence: _Points = []
    alternatives: _Points = []
    reversal: str = ""
    deviations: _Points = []
    questions: _Points = []


class Claims(Strict):
    """Everything that a requester says about an action."""

    summary: Annotated[Text, Field(max_length=2000)]
    brief: Brief | None = None
    metadata: dict[str, Any] | None = None
    editable: Annotated[Many[str], Field(max_length=100)] = []
    """The params that a person may amend."""


class GateRequest(Claims):
    action: Action
    expires_in: Annotated[int, Field(strict=True, ge=1, le=YEAR)] | None = None
    reports: Annotated[bool, Field(strict=True)] = True
    """False if the agent cannot tell how the action went, so that no outcome is waited for."""

    @model_validator(mode="after")
    def _edits_its_own_params(self) -> Self:
        if len(set(self.editable)) < len(self.editable):
            raise ValueError("`editable` names a param twice")
        for name in set(self.editable) - self.action.params.keys():
            raise ValueError(f"`editable` names `{name}`, which is not in the action's params")
        return self


Title = Annotated[OneLine, Field(max_length=300)]
