"""A grant: one person's standing approval. It is named by the index of the entry that gave it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel

from sayso.actions import QUESTION_KINDS, Action
from sayso.entries import Entry
from sayso.matching import Asked, Match
from sayso.passkeys import Assertion
from sayso.policy import Policy
from sayso.rules import Terms, touches_protected_branch

NEVER_GRANTED = QUESTION_KINDS | {"merge"}


class Given(BaseModel):
    agent: str
    uses: int
    seconds: int
    identity: str | None = None
    passkey: Assertion | None = None
    roster: int | None = None


@dataclass(frozen=True)
class Grant:
    entry: Entry
    given: Given
    match: Match
    used: int = 0
    revoked: bool = False

    @classmethod
    def of(cls, entry: Entry, match: bytes, *, used: int = 0, revoked: bool = False) -> "Grant":
        given = Given.model_validate(entry.data)
        return cls(entry, given, Match.model_validate_json(match), used, revoked)

    @property
    def expires_at(self) -> datetime:
        return self.entry.time + timedelta(seconds=self.given.seconds)

    def state(self, now: datetime) -> str:
        if self.revoked:
            return "revoked"
        if self.used >= self.given.uses:
            return "spent"
        return "active" if now < self.expires_at else "expired"

    def covers(self, asked: Asked, terms: Terms, policy: Policy) -> bool:
        return (
            grantable(asked.action, terms, policy)
            and self.match.unread(asked) == []
            and self.match.vouches_for(asked.action)
        )


def grantable(action: Action, terms: Terms, policy: Policy) -> bool:
    return (
        terms.effect == "ask"
        and terms.risk != "high"
        and action.kind not in NEVER_GRANTED
        and not touches_protected_branch(action, policy)
    )
