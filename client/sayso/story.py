"""A gate's state machine. State is never stored with authority: it is replayed from entries."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Self, TypeVar

from sayso.entries import Entry
from sayso.errors import LedgerBroken, Refused
from sayso.moves import (
    MOVES,
    NEVER,
    REMARKS,
    Amended,
    Assessed,
    Assigned,
    Bound,
    Decided,
    Granted,
    Opened,
    Reassessed,
    Redeemed,
    Reported,
    Revoked,
)
from sayso.rules import Terms
from sayso.states import OPEN, Outcome, State

Data = TypeVar("Data", bound=Bound)
_OUTCOME_WAIT = timedelta(hours=1)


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
        self.opening = self.last_move = opening
        self.requester = opening.actor
        self.entries = [opening]
        self.asked_at = self.opened.asked_at or opening.time
        self.state: State = "pending"
        self.expires_at: datetime = self.opened.expires_at
        self.resumes_at: datetime | None = None
        self.approvals: dict[str, Entry] = {}
        self.granted: dict[str, Granted] = {}
        """Those of the approvals that a grant gave."""
        self.assignee: str | None = None
        self.reminded = self.escalated = False
        self.successor: str | None = None
        self.redeemed: Redeemed | None = None
        self.outcome: Outcome | None = None
        self.loose_end = False
        """An approval went unused, or its outcome is unknown, and nobody has noted that."""
        self._take(self.opened, opening.time)

    @classmethod
    def replay(cls, gate: str, entries: Sequence[Entry]) -> Self:
        if not entries or entries[0].gate != gate:
            raise LedgerBroken(f"No entry opens gate {gate}.")
        story = cls(entries[0])
        for entry in entries[1:]:
            story.apply(entry)
        return story

    @property
    def ours(self) -> bool:
        """Whether Sayso itself asked, and not an agent, inside a run or outside."""
        return self.requester == self.opening.origin

    @property
    def expires(self) -> bool:
        return self.expires_at != NEVER

    @property
    def needed(self) -> int:
        return self.terms.approvals if self.terms.effect == "ask" else 0

    @property
    def in_person(self) -> set[str]:
        """Those who approved this very gate, and not through a grant."""
        return self.approvals.keys() - self.granted.keys()

    @property
    def teams(self) -> list[str]:
        """Those that it has been put to. With none, it is put to everyone."""
        later = self.terms.escalate.to if self.escalated and self.terms.escalate else None
        return [team for team in (self.terms.team, later) if team]

    def welcomes_grant_by(self, person: str) -> bool:
        """Not once anyone has put it off, or that person has had their own say."""
        said = [e for e in self.entries if e.type in ("gate.decided", "gate.revoked")]
        heard = any(e.actor == person or e.data.get("decision") == "defer" for e in said)
        return self.state == "pending" and person not in self.approvals and not heard

    def bound(self, identity: str) -> Bound:
        shown = {"digest": self.digest, "requester": self.requester, "opened": self.opening.index}
        return Bound(**shown, identity=identity or None)

    def escalates_at(self, terms: Terms) -> datetime | None:
        later = terms.escalate
        return self.asked_at + timedelta(seconds=later.after) if later else None

    def escalated_by(self, terms: Terms, moment: datetime) -> bool:
        return (at := self.escalates_at(terms)) is not None and at <= moment

    @property
    def due_at(self) -> datetime | None:
        """When the passing of time next moves this gate."""
        return min(self._timers().values(), default=None)

    def overdue(self, now: datetime) -> str | None:
        """The type of entry that time has made due. Nobody is called to a gate that is past."""
        due = {move: at for move, at in self._timers().items() if at <= now}
        if "gate.expired" in due:
            due = {move: at for move, at in due.items() if move in ("gate.expired", "gate.lapsed")}
        return min(due, key=due.__getitem__, default=None)

    def _timers(self) -> dict[str, datetime]:
        if self.state not in OPEN:
            promised = self.opened.reports and not self.ours
            awaited = self.redeemed and not self.outcome and self.in_person and promised
            return {"gate.unheard": self.last_move.time + _OUTCOME_WAIT} if awaited else {}
        start, remind = self.asked_at, self.terms.remind
        reminder = timedelta(seconds=remind) if remind else (self.opened.expires_at - start) / 2
        timers = {
            "gate.expired": self.expires_at,
            "gate.resumed": self.resumes_at,
            "gate.lapsed": min((granted.until for granted in self.granted.values()), default=None),
            "gate.reminded": None if self.reminded else start + reminder,
            "gate.escalated": None if self.escalated else self.escalates_at(self.terms),
        }
        return {move: at for move, at in timers.items() if at and self.state in MOVES[move]}

    def require(self, move: str) -> None:
        if self.state not in MOVES[move]:
            instead = f" Gate {self.successor} has the amended action." if self.successor else ""
            raise Refused(self.state, f"Gate {self.gate} is {self.state}.{instead}")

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
        if entry.type not in REMARKS:
            self.last_move = entry
        self.entries.append(entry)

    def _move(self, entry: Entry) -> None:
        match entry.type:
            case "gate.decided":
                self._decide(entry, self._read_bound(Decided, entry))
            case "gate.amended":
                successor = self._read_bound(Amended, entry).successor
                self.state, self.successor = "superseded", successor
            case "gate.revoked":
                if self._read_bound(Revoked, entry).own:
                    self._drop([entry.actor], entry.time)
                else:
                    self.state = "revoked"
            case "gate.assigned":
                self.assignee = Assigned.model_validate(entry.data).to
            case "gate.granted":
                granted = Granted.model_validate(entry.data)
                if granted.by in self.approvals:
                    raise ValueError("a second approval by one person")
                self.granted[granted.by] = granted
                self._approve(granted.by, entry)
            case "gate.lapsed":
                lapsed = [person for person, g in self.granted.items() if g.until <= entry.time]
                self._drop(lapsed, entry.time)
            case "gate.reminded" | "gate.resumed":
                self.state, self.reminded = "pending", True
            case "gate.escalated":
                self.escalated, self.reminded, self.assignee = True, True, None
            case "gate.reassessed":
                reassessed = Reassessed.model_validate(entry.data)
                self.escalated &= reassessed.terms.escalate == self.terms.escalate
                self._take(reassessed, entry.time, reassessed.dropped)
            case "gate.expired":
                self.loose_end = self.state == "approved" and bool(self.in_person)
                self.state = "expired"
            case "gate.withdrawn":
                self.state = "withdrawn"
            case "gate.redeemed":
                redeemed = Redeemed.model_validate(entry.data)
                if (entry.actor, redeemed.digest) != (self.requester, self.digest):
                    raise ValueError("redeemed by another, or for another action")
                self.state, self.redeemed = "redeemed", redeemed
            case "gate.outcome":
                self._report(Reported.model_validate(entry.data).status)
            case "gate.unheard":
                self._report("unknown")
            case "gate.noted":
                self.loose_end = False

    def _read_bound(self, model: type[Data], entry: Entry) -> Data:
        data = model.model_validate(entry.data)
        bound_to = (data.digest, data.requester, data.opened)
        if bound_to != (self.digest, self.requester, self.opening.index):
            raise ValueError("decided on something else")
        return data

    def _decide(self, entry: Entry, decided: Decided) -> None:
        nonces = ((earlier.data.get("passkey") or {}).get("nonce") for earlier in self.entries)
        if decided.passkey and decided.passkey.nonce in nonces:
            raise ValueError("a signature that was used before")
        if decided.decision == "reject":
            self.state = "rejected"
        elif decided.decision == "defer":
            self.state, self.resumes_at = "deferred", decided.until
        else:
            self._approve(entry.actor, entry)

    def _approve(self, person: str, entry: Entry) -> None:
        self.approvals.setdefault(person, entry)
        self.state, self.assignee = "pending", None if self.assignee == person else self.assignee
        self._settle(entry.time)

    def _report(self, status: Outcome) -> None:
        if self.outcome not in (None, "unknown"):
            raise ValueError("a second outcome")
        self.outcome, self.loose_end = status, status == "unknown"

    def _take(self, assessed: Assessed, now: datetime, dropped: Iterable[str] = ()) -> None:
        self.terms, self.shortfall = assessed.terms, assessed.shortfall
        self._drop(dropped, now)

    def _drop(self, people: Iterable[str], now: datetime) -> None:
        for person in people:
            self.approvals.pop(person, None)
            self.granted.pop(person, None)
            self.assignee = None if self.assignee == person else self.assignee
        self._settle(now)

    def _settle(self, now: datetime) -> None:
        life = timedelta(seconds=self.terms.valid_for)
        if self.terms.effect == "deny":
            self.state = "denied"
        elif self.terms.effect == "allow":
            if self.state != "allowed":
                self.state, self.expires_at = "allowed", now + life
        elif since := self.terms.quorum_at([entry.time for entry in self.approvals.values()]):
            self.state, self.expires_at = "approved", since + life
        elif self.state != "deferred":
            self.state, self.expires_at = "pending", self.opened.expires_at
