"""Replays the rules over a ledger: each redemption must have had both keys at the time, and each
approval that claims a passkey, or whose giver is pinned, must be signed by one."""

from collections import Counter
from collections.abc import Callable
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
from sayso.moves import REMARKS
from sayso.pins import Pins
from sayso.policy import Policy
from sayso.roster import Roster
from sayso.shelves import Shelf
from sayso.states import OPEN
from sayso.story import Story

Model = TypeVar("Model", bound=BaseModel)
Proof = Literal["pinned", "passkey", "early"]
"""An `early` approval is unsigned, and a pinned person gave it before the time in their pin."""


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


class Replay:
    """Give it entries in order, then call `finish`. `read` gives a blob, unless it is redacted.
    Memory does not grow with the entries, but for the redemptions that it is told to `keep`."""

    def __init__(
        self,
        read: Callable[[str], bytes | None],
        pins: Pins | None = None,
        keep: Callable[[Redemption], bool] | None = None,
    ) -> None:
        self.policies: list[Entry] = []
        self.redemptions: list[Redemption] = []
        """Those that it was told to keep, and any that are backdated."""
        self.proofs: Shelf[Proof] = Shelf()
        """By entry, how far each approval or grant has been traced."""
        self.counts: Counter[Proof | Literal["redeemed", "unread"]] = Counter()
        self._blob, self._pins, self._keep = read, pins or Pins(), keep
        self._clock = datetime.min.replace(tzinfo=UTC)
        self._in_force: dict[str, str] = {}
        self._given: dict[int, Entry] = {}
        self._uses: Counter[int] = Counter()
        self._revoked: set[str | None] = set()
        self._gates: Shelf[Story | Literal["over"]] = Shelf()
        self._signatures: Shelf[bool] = Shelf()
        self._stopped = False
        self._parsed: dict[type, tuple[str | None, Any]] = {}
        self._fault: str | None = None

    def add(self, entry: Entry) -> None:
        # An entry cannot slip under a pin by bearing an earlier time than those before it.
        self._clock = max(self._clock, entry.time) if entry.signature else self._clock
        try:
            self._add(entry)
        except KeyError:
            raise LedgerBroken(f"Entry {entry.index} lacks what a {entry.type} holds.") from None

    def finish(self) -> None:
        """A lack of authority is told last, since a damaged entry or blob would explain it."""
        if self._fault:
            raise LedgerBroken(self._fault)

    def _add(self, entry: Entry) -> None:
        if entry.type in ("policy.set", "roster.set"):
            name = entry.type.removesuffix(".set")
            self._in_force[name] = entry.blobs[name]
            self.policies += [entry] * (name == "policy")
        elif entry.type == "grant.given":
            self._given[entry.index] = entry
            self._trace(entry, passkeys.grant_statement(entry.data, entry.blobs))
        elif entry.type == "grant.revoked":
            self._revoked.add(entry.origin)
        elif entry.type in ("agents.stopped", "agents.resumed"):
            self._stopped = entry.type == "agents.stopped"
        elif entry.type == "gate.redeemed" and self._stopped:
            raise LedgerBroken(f"Entry {entry.index} redeems a gate while all agents are stopped.")
        elif entry.gate:
            self._move(entry.gate, entry)

    def _move(self, gate: str, entry: Entry) -> None:
        if (story := self._gates.get(gate)) is None:
            self._gates.put(gate, Story(entry))
            return
        if entry.type in REMARKS:
            return
        if not isinstance(story, Story):
            raise LedgerBroken(f"Entry {entry.index} moves gate {gate}, which was over.")
        story.apply(entry)
        if entry.type == "gate.decided" and entry.data["decision"] == "approve":
            if entry.data.get("passkey") or entry.actor in self._pins.keys:
                self._trace(entry, passkeys.approval_statement(story.opening, entry.blobs))
        elif entry.type == "gate.redeemed":
            try:
                self._check_redemption(story, entry)
            except (Refused, ValueError, KeyError) as error:
                self._note(f"Entry {entry.index} redeems gate {gate} without authority. {error}")
        goes_on = story.state in OPEN or (story.redeemed and story.outcome in (None, "unknown"))
        self._gates.put(gate, story if goes_on else "over")

    def _trace(self, entry: Entry, statement: str) -> None:
        pinned = self._pins.binds(entry.actor, self._clock)
        proof: Proof = "early"
        if pinned or entry.data.get("passkey"):
            try:
                proof = self._check_signature(entry, statement, pinned)
            except (ValueError, KeyError) as error:
                person = entry.actor.removeprefix("user:")
                self._note(f"Entry {entry.index} is not an approval by {person}: {error}.")
                return
        elif entry.actor not in self._pins.keys:
            return
        self.proofs.put(entry.index, proof)
        self.counts[proof] += 1

    def _note(self, fault: str) -> None:
        self._fault = self._fault or fault

    def _check_signature(self, entry: Entry, statement: str, pinned: bool) -> Proof:
        enrolled = self._read(Roster, "roster").passkeys.get(entry.actor, [])
        by_pin = passkeys.signer_of(entry, statement, self._pins.keys.get(entry.actor, []))
        if pinned and not by_pin:
            raise ValueError("no passkey that you pinned signed it")
        if not passkeys.signer_of(entry, statement, enrolled):
            raise ValueError("no passkey of theirs signed it")
        if self._signatures.get(use := f"{statement} {entry.data['passkey']['nonce']}"):
            raise ValueError("its signature was used before")
        self._signatures.put(use, True)
        return "pinned" if by_pin else "passkey"

    def _check_redemption(self, story: Story, entry: Entry) -> None:
        text = self._blob(story.digest)
        action = None if text is None else Action.model_validate_json(text)
        cited = {granted.grant for granted in story.granted.values()}
        grants = {index: self._grant(index) for index in cited & self._given.keys()}
        in_force = self._read(Policy, "policy"), self._read(Roster, "roster")
        authority = Authority(story, action, *in_force, grants, entry.time)
        if self._pins.keys and entry.time < self._clock - SKEW:
            # Whoever pins does not take the server's word, and that goes for the time as well.
            replace(authority, now=self._clock - SKEW).authorise()
        self._uses.update(authority.authorise())
        counted = {person: authority.source(person) for person in authority.approvals}
        redemption = Redemption(story, entry, action, counted, self._clock)
        self.counts["redeemed"] += 1
        self.counts["unread"] += action is None
        if redemption.backdated or (self._keep and self._keep(redemption)):
            self.redemptions.append(redemption)

    def _grant(self, index: int) -> Grant:
        given, revoked = self._given[index], f"grant:{index}" in self._revoked
        match = self._needed(given.blobs["match"])
        return Grant.of(given, match, used=self._uses[index], revoked=revoked)

    def _read(self, model: type[Model], name: str) -> Model:
        digest = self._in_force.get(name)
        if model not in self._parsed or self._parsed[model][0] != digest:
            text = self._needed(digest) if digest else b"{}"
            self._parsed[model] = digest, model.model_validate_json(text)
        return self._parsed[model][1]  # type: ignore[no-any-return]

    def _needed(self, digest: str) -> bytes:
        if (content := self._blob(digest)) is None:
            raise ValueError(f"The blob {digest} is not there.")
        return content
