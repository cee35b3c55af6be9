"""Replays the rules over a ledger: each redemption must have had both keys at the time, and each
approval that claims a passkey, or whose giver is pinned, must be signed by one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from sayso import passkeys
from sayso.actions import Action
from sayso.authority import SKEW, Authority
from sayso.entries import Entry
from sayso.errors import LedgerBroken, Refused
from sayso.grants import Grant
from sayso.moves import OPEN, REMARKS
from sayso.pins import Pins
from sayso.policy import Policy
from sayso.roster import Roster
from sayso.story import Story

Model = TypeVar("Model", bound=BaseModel)
Proof = Literal["pinned", "passkey"]


class Redemption(NamedTuple):
    story: Story
    entry: Entry
    action: Action | None
    """None if it is redacted."""
    approvals: dict[str, Entry]
    """Each person whose approval counted, with their decision or their grant."""
    reached: datetime
    """The latest time on a signed entry up to it. Well after its own, it was backdated."""

    @property
    def backdated(self) -> bool:
        return self.entry.time < self.reached - SKEW


class _Due(NamedTuple):
    """The digests are of what was in force."""

    story: Story
    entry: Entry
    policy: str | None
    roster: str | None
    reached: datetime


class _Signed(NamedTuple):
    entry: Entry
    statement: str
    roster: str | None
    pinned: bool


class Replay:
    """Give it entries in order, and the blobs that it `wants`, then call `finish`."""

    def __init__(self, pins: Pins | None = None) -> None:
        self.wants: set[str] = set()
        self.policies: list[Entry] = []
        self.redemptions: list[Redemption] = []
        self.proofs: dict[int, Proof] = {}
        """By entry, how far each approval or grant that is signed has been traced."""
        self.before_pins: list[Entry] = []
        """Unsigned approvals that pinned people gave before the times in their pins."""
        self._pins = pins or Pins()
        self._clock = datetime.min.replace(tzinfo=UTC)
        self._in_force: dict[str, str] = {}
        self._given: dict[int, Entry] = {}
        self._revoked: dict[str | None, int] = {}
        self._open: dict[str, Story] = {}
        self._stopped = False
        self._seen: set[str] = set()
        self._due: list[_Due] = []
        self._signed: list[_Signed] = []
        self._contents: dict[str, bytes] = {}
        self._parsed: dict[tuple[type, str | None], Any] = {}

    def add(self, entry: Entry) -> None:
        # An entry cannot slip under a pin by bearing an earlier time than those before it.
        self._clock = max(self._clock, entry.time) if entry.signature else self._clock
        try:
            self._add(entry)
        except KeyError:
            raise LedgerBroken(f"Entry {entry.index} lacks what a {entry.type} holds.") from None

    def _add(self, entry: Entry) -> None:
        if entry.type in ("policy.set", "roster.set"):
            name = entry.type.removesuffix(".set")
            self._in_force[name] = entry.blobs[name]
            self.wants.add(entry.blobs[name])
            self.policies += [entry] * (name == "policy")
        elif entry.type == "grant.given":
            self._given[entry.index] = entry
            self.wants.add(entry.blobs["match"])
            self._expect_signature(entry, passkeys.grant_statement(entry.data, entry.blobs))
        elif entry.type == "grant.revoked":
            self._revoked.setdefault(entry.origin, entry.index)
        elif entry.type in ("agents.stopped", "agents.resumed"):
            self._stopped = entry.type == "agents.stopped"
        elif entry.type == "gate.redeemed" and self._stopped:
            raise LedgerBroken(f"Entry {entry.index} redeems a gate while all agents are stopped.")
        elif entry.gate and entry.gate not in self._seen:
            self._seen.add(entry.gate)
            self._open[entry.gate] = Story(entry)
        elif entry.gate and entry.type not in REMARKS:
            self._move(entry.gate, entry)

    def _move(self, gate: str, entry: Entry) -> None:
        if (story := self._open.get(gate)) is None:
            raise LedgerBroken(f"Entry {entry.index} moves gate {gate}, which was over.")
        story.apply(entry)
        if entry.type == "gate.decided" and entry.data["decision"] == "approve":
            if entry.data.get("passkey") or entry.actor in self._pins.keys:
                said = passkeys.approval_statement(story.opening, entry.blobs)
                self._expect_signature(entry, said)
        elif entry.type == "gate.redeemed":
            policy, roster = self._in_force.get("policy"), self._in_force.get("roster")
            self._due.append(_Due(story, entry, policy, roster, self._clock))
            self.wants.add(story.digest)
        elif story.state not in OPEN and story.outcome != "unknown":
            del self._open[gate]

    def _expect_signature(self, entry: Entry, statement: str) -> None:
        pinned = self._pins.binds(entry.actor, self._clock)
        if pinned or entry.data.get("passkey"):
            self._signed.append(_Signed(entry, statement, self._in_force.get("roster"), pinned))
        elif entry.actor in self._pins.keys:
            self.before_pins.append(entry)

    def supply(self, contents: Mapping[str, bytes]) -> None:
        """A redacted blob is simply never supplied."""
        self._contents |= {d: content for d, content in contents.items() if d in self.wants}

    def finish(self) -> None:
        spent: set[tuple[str, str]] = set()
        for signed in self._signed:
            try:
                self._check_signature(signed, spent)
            except (ValueError, KeyError) as error:
                raise LedgerBroken(
                    f"Entry {signed.entry.index} is not an approval by "
                    f"{signed.entry.actor.removeprefix('user:')}: {error}."
                ) from None
        uses: Counter[int] = Counter()
        for due in self._due:
            try:
                self._check_redemption(due, uses)
            except (Refused, ValueError, KeyError) as error:
                raise LedgerBroken(
                    f"Entry {due.entry.index} redeems gate {due.story.gate} "
                    f"without authority. {error}"
                ) from None

    def _check_signature(self, signed: _Signed, spent: set[tuple[str, str]]) -> None:
        entry, statement, roster, pinned = signed
        enrolled = self._read(Roster, roster).passkeys.get(entry.actor, [])
        by_pin = passkeys.signer_of(entry, statement, self._pins.keys.get(entry.actor, []))
        if pinned and not by_pin:
            raise ValueError("no passkey that you pinned signed it")
        if not passkeys.signer_of(entry, statement, enrolled):
            raise ValueError("no passkey of theirs signed it")
        if (use := (entry.data["passkey"]["nonce"], statement)) in spent:
            raise ValueError("its signature was used before")
        spent.add(use)
        self.proofs[entry.index] = "pinned" if by_pin else "passkey"

    def _check_redemption(self, due: _Due, uses: Counter[int]) -> None:
        story, entry, policy, roster, reached = due
        text = self._contents.get(story.digest)
        action = None if text is None else Action.model_validate_json(text)
        grants = {
            index: self._grant(self._given[index], entry, uses[index])
            for index in (granted.grant for granted in story.granted.values())
            if index in self._given and index < entry.index
        }
        in_force = self._read(Policy, policy), self._read(Roster, roster)
        authority = Authority(story, action, *in_force, grants, entry.time)
        if self._pins.keys and entry.time < reached - SKEW:
            # Whoever pins does not take the server's word, and that goes for the time as well.
            replace(authority, now=reached - SKEW).authorise()
        uses.update(authority.authorise())
        counted = {person: authority.source(person) for person in authority.approvals}
        self.redemptions.append(Redemption(story, entry, action, counted, reached))

    def _grant(self, given: Entry, at: Entry, used: int) -> Grant:
        revoked = self._revoked.get(f"grant:{given.index}", at.index) < at.index
        return Grant.of(given, self._contents[given.blobs["match"]], used=used, revoked=revoked)

    def _read(self, model: type[Model], digest: str | None) -> Model:
        if (model, digest) not in self._parsed:
            text = self._contents[digest] if digest else b"{}"
            self._parsed[model, digest] = model.model_validate_json(text)
        return self._parsed[model, digest]  # type: ignore[no-any-return]
