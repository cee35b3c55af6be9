"""The entries that move a gate, and what each of them holds."""

from datetime import UTC, datetime
from typing import get_args

from pydantic import AwareDatetime, BaseModel

from sayso.passkeys import Assertion
from sayso.rules import Terms
from sayso.states import OPEN, REDEEMABLE, UNDECIDED, Choice, Outcome, State

NEVER = datetime(9999, 1, 1, tzinfo=UTC)
"""When a finding's gate expires."""

# Each type of entry, and the states in which it may be written.
MOVES = {
    "gate.decided": UNDECIDED,
    "gate.amended": UNDECIDED,
    "gate.assigned": UNDECIDED,
    "gate.escalated": UNDECIDED,
    "gate.granted": frozenset({"pending"}),
    "gate.reminded": frozenset({"pending"}),
    "gate.resumed": frozenset({"deferred"}),
    "gate.revoked": OPEN,
    "gate.reassessed": OPEN,
    "gate.lapsed": OPEN,
    "gate.expired": OPEN,
    "gate.withdrawn": OPEN,
    "gate.redeemed": REDEEMABLE,
    "gate.outcome": frozenset({"redeemed"}),
    "gate.unheard": frozenset({"redeemed"}),
    "gate.noted": frozenset({"redeemed", "expired"}),
    "gate.commented": frozenset(get_args(State)),
}
REMARKS = frozenset({"gate.commented", "gate.noted"})
"""What reviewers say to each other. It bears no authority, and no agent is shown it."""


class Assessed(BaseModel):
    terms: Terms
    policy: int | None
    """The index of the policy entry that gave the terms, or None for the built-in policy."""
    shortfall: int = 0
    """How many more people the quorum needs than could approve."""


class Reassessed(Assessed):
    dropped: list[str] = []
    """People whose approval, grant or assignment no longer counts."""


class Opened(Assessed):
    kind: str
    agent: str
    """The agent that asked, or that submitted the run that asked."""
    owner: str | None
    project: str | None = None
    expires_at: AwareDatetime
    key: str | None = None
    """The digest of the request's idempotency key."""
    amends: str | None = None
    """The gate that a person amended to make this one."""
    asked_at: AwareDatetime | None = None
    """When the agent asked, for an amended gate, whose reminder and escalation count from then."""
    reports: bool = True


class Bound(BaseModel):
    """What a person was shown. It ties their entry to one gate, action and requester."""

    digest: str
    requester: str
    opened: int
    """The index of the opening entry."""
    identity: str | None = None
    """Who their single sign-on provider says that they are."""


class Decided(Bound):
    decision: Choice
    preset: bool = False
    until: AwareDatetime | None = None
    rework: bool = False
    bulk: bool = False
    milliseconds: int | None = None
    """How long the gate was on the screen, by the browser's account."""
    passkey: Assertion | None = None
    roster: int | None = None
    """The entry that lists the passkey as theirs."""


class Revoked(Bound):
    own: bool = False
    """It takes back only their own approval, and leaves the gate open."""


class Amended(Bound):
    successor: str


class Assigned(BaseModel):
    to: str | None


class Granted(BaseModel):
    grant: int
    by: str
    until: AwareDatetime


class Redeemed(BaseModel):
    digest: str
    policy: int | None
    roster: int | None = None
    grants: list[int] = []
    key: str | None = None


class Reported(BaseModel):
    status: Outcome
