"""The HTTP API's problems, and its bodies that concern a gate once it is asked for."""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self

from pydantic import BaseModel

from sayso.actions import Action, Brief
from sayso.schema import Strict
from sayso.states import Choice, Effect, Outcome, Risk, State
from sayso.text import shorten, visible


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    cause: str | None = None

    @classmethod
    def of(cls, status: int, detail: str, cause: str | None = None) -> Self:
        said = visible(shorten(detail, 2000))
        return cls(title=HTTPStatus(status).phrase, status=status, detail=said, cause=cause)


class ActionRequest(Strict):
    action: Action


class OutcomeRequest(Strict):
    status: Literal["succeeded", "failed"]
    detail: str | None = None


class WithdrawRequest(Strict):
    detail: str | None = None


class CheckView(BaseModel):
    effect: Effect
    rule: str | None


class DecisionView(BaseModel):
    decision: Literal[Choice, "revoke", "amend"]
    by: str
    reason: str
    preset: bool
    passkey: bool = False
    grant: str | None = None
    """The grant that gave this approval, if it was not given in person."""
    at: datetime


class OutcomeView(BaseModel):
    status: Outcome
    detail: str


class GateView(BaseModel):
    id: str
    url: str
    state: State
    digest: str
    action: Action
    summary: str
    brief: Brief | None
    metadata: dict[str, Any] | None
    editable: list[str]
    requester: str
    why: str | None
    """Why policy denied it, why its quorum cannot be met, or why a run put its question."""
    rule: str | None
    team: str | None
    risk: Risk
    approvals: int
    approvals_needed: int
    decisions: list[DecisionView]
    outcome: OutcomeView | None
    created_at: datetime
    expires_at: datetime
    deferred_until: datetime | None
    successor: str | None
    """The gate that has the action as a person amended it."""
    amends: str | None


class Precedent(DecisionView):
    gate: str
    kind: str
    target: str
    digest: str
    summary: str
