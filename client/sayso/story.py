"""A gate's state machine. State is never stored with authority: it is replayed from entries."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel

from sayso.entries import Entry
from sayso.errors import LedgerBroken, Refused
from sayso.rules import Terms

State = Literal[
    "pending",
    "deferred",
    "approved",
    "rejected",
    "allowed",
    "denied",
    "expired",
    "withdrawn",
    "redeemed",
]
Choice = Literal["approve", "reject", "defer"]
Outcome = Literal["succeeded", "failed", "unknown"]

UNDECIDED = frozenset({"pending", "deferred"})
REDEEMABLE = frozenset({"approved", "allowed"})
OPEN = UNDECIDED | REDEEMABLE

# Each type of entry, and the states in which it may be written.
MOVES = {
    "gate.decided": UNDECIDED,
    "gate.resumed": frozenset({"deferred"}),
    "gate.reassessed": OPEN,
    "gate.expired": OPEN,
    "gate.withdrawn": OPEN,
    "gate.redeemed": REDEEMABLE,
    "gate.outcome": frozenset({"redeemed"}),
}


class Assessed(BaseModel):
    terms: Terms
    policy: int | None
    """The index of the policy entry that gave the terms, or None for the built-in policy."""


class Opened(Assessed):
    kind: str
    agent: str
    """The agent that asked, or that submitted the run that asked."""
    owner: str | None
    expires_at: AwareDatetime
    key: str | None = None
    """The digest of the request's idempotency key."""


class Decided(BaseModel):
    decision: Choice
    digest: str
    requester: str
    opened: int
    """The index of the opening entry."""
    preset: bool = False
    until: AwareDatetime | None = None


class Redeemed(BaseModel):
    digest: str
    policy: int | None
    key: str | None = None


class Reported(BaseModel):
    status: Outcome


class Story:
    """One gate, as its entries tell it. The entries' signatures must already have been checked."""

    def __init__(self, opening: Entry) -> None:
        try:
            self.opened = Opened.model_validate(opening.data)
            self.digest = opening.blobs["action"]
            if opening.type != "gate.opened" or opening.gate is None:
                raise ValueError(opening.type)
        except (ValueError, KeyError):
            raise LedgerBroken(f"Entry {opening.index} does not open its gate.") from None
        self.gate = opening.gate
        self.opening = opening
        self.requester = opening.actor
        self.entries = [opening]
        self.terms = self.opened.terms
        self.state: State = "pending"
        self.expires_at: datetime = self.opened.expires_at
        self.resumes_at: datetime | None = None
        self.approvals: dict[str, datetime] = {}
        self.redeemed: Redeemed | None = None
        self.outcome: Outcome | None = None
        self._assess(opening.time)

    @classmethod
    def replay(cls, gate: str, entries: Sequence[Entry]) -> Self:
        if not entries or entries[0].gate != gate:
            raise LedgerBroken(f"No entry opens gate {gate}.")
        story = cls(entries[0])
        for entry in entries[1:]:
            story.apply(entry)
        return story

    @property
    def due_at(self) -> datetime | None:
        """When the passing of time next moves this gate."""
        return (self.resumes_at or self.expires_at) if self.state in OPEN else None

    @property
    def ours(self) -> bool:
        """Whether Sayso itself asked, and not an agent, inside a run or outside."""
        return self.requester == self.opening.origin

    @property
    def counted(self) -> int:
        """How many approvals count towards the quorum."""
        return sum(self.terms.counts(person, self.opened.owner) for person in self.approvals)

    @property
    def needed(self) -> int:
        return self.terms.approvals if self.terms.effect == "ask" else 0

    def require(self, move: str) -> None:
        if self.state not in MOVES[move]:
            raise Refused(self.state, f"Gate {self.gate} is {self.state}.")

    def authorise(self, terms: Terms, now: datetime) -> None:
        """Both keys, from signed entries alone: `terms` must come from the signed policy. The terms
        in this gate's own entries are unsigned, and so is any state that follows from them."""
        if terms.effect == "deny":
            raise Refused("denied", f"The rule “{terms.rule}” denies this action.")
        if terms.effect == "ask":
            since = terms.quorum_at(self.approvals, self.opened.owner)
            if since is None:
                raise Refused("pending", f"Gate {self.gate} lacks the approvals that it needs.")
            if now >= since + timedelta(seconds=terms.valid_for):
                raise Refused("expired", f"The approval of gate {self.gate} has expired.")

    def apply(self, entry: Entry) -> None:
        try:
            in_order = entry.gate == self.gate and entry.index > self.entries[-1].index
            if not in_order or self.state not in MOVES[entry.type]:
                raise ValueError(entry.type)
            self._move(entry)
        except (ValueError, KeyError, OverflowError):
            raise LedgerBroken(
                f"Entry {entry.index} ({entry.type}) is not a legal move for gate {self.gate}, "
                f"which was {self.state}."
            ) from None
        if self.state != "deferred":
            self.resumes_at = None
        self.entries.append(entry)

    def _move(self, entry: Entry) -> None:
        match entry.type:
            case "gate.decided":
                self._decide(entry, Decided.model_validate(entry.data))
            case "gate.resumed":
                self.state = "pending"
            case "gate.reassessed":
                self.terms = Assessed.model_validate(entry.data).terms
                self._assess(entry.time)
            case "gate.expired":
                self.state = "expired"
            case "gate.withdrawn":
                self.state = "withdrawn"
            case "gate.redeemed":
                redeemed = Redeemed.model_validate(entry.data)
                if (entry.actor, redeemed.digest) != (self.requester, self.digest):
                    raise ValueError("redeemed by another, or for another action")
                self.state, self.redeemed = "redeemed", redeemed
            case "gate.outcome":
                if self.outcome:
                    raise ValueError("a second outcome")
                self.outcome = Reported.model_validate(entry.data).status

    def _decide(self, entry: Entry, decided: Decided) -> None:
        bound_to = (decided.digest, decided.requester, decided.opened)
        if bound_to != (self.digest, self.requester, self.opening.index):
            raise ValueError("decided on something else")
        if decided.decision == "reject":
            self.state = "rejected"
        elif decided.decision == "defer":
            self.state, self.resumes_at = "deferred", decided.until
        else:
            self.approvals.setdefault(entry.actor, entry.time)
            self.state = "pending"
            self._assess(entry.time)

    def _assess(self, now: datetime) -> None:
        life = timedelta(seconds=self.terms.valid_for)
        if self.terms.effect == "deny":
            self.state = "denied"
        elif self.terms.effect == "allow":
            if self.state != "allowed":
                self.state, self.expires_at = "allowed", now + life
        elif since := self.terms.quorum_at(self.approvals, self.opened.owner):
            self.state, self.expires_at = "approved", since + life
        elif self.state != "deferred":
            self.state, self.expires_at = "pending", self.opened.expires_at
