"""Replays the rules over a ledger: each redemption must have had both keys at the time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from sayso.actions import Action
from sayso.authority import Authority
from sayso.entries import Entry
from sayso.errors import LedgerBroken, Refused
from sayso.grants import Grant
from sayso.moves import OPEN, REMARKS
from sayso.policy import Policy
from sayso.roster import Roster
from sayso.story import Story

Model = TypeVar("Model", bound=BaseModel)


class _Redemption(NamedTuple):
    """The digests are of what was in force."""

    story: Story
    entry: Entry
    policy: str | None
    roster: str | None


class Replay:
    """Give it entries in order, and the blobs that it `wants`, then call `finish`."""

    def __init__(self) -> None:
        self._in_force: dict[str, str] = {}
        self._given: dict[int, Entry] = {}
        self._revoked: dict[str | None, int] = {}
        self._open: dict[str, Story] = {}
        self._stopped = False
        self._seen: set[str] = set()
        self._redeemed: list[_Redemption] = []
        self.wants: set[str] = set()
        self._contents: dict[str, bytes] = {}
        self._parsed: dict[tuple[type, str | None], Any] = {}

    def add(self, entry: Entry) -> None:
        if entry.type in ("policy.set", "roster.set"):
            name = entry.type.removesuffix(".set")
            self._in_force[name] = entry.blobs[name]
            self.wants.add(entry.blobs[name])
        elif entry.type == "grant.given":
            self._given[entry.index] = entry
            self.wants.add(entry.blobs["match"])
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
        if entry.type == "gate.redeemed":
            policy, roster = self._in_force.get("policy"), self._in_force.get("roster")
            self._redeemed.append(_Redemption(story, entry, policy, roster))
            self.wants.add(story.digest)
        elif story.state not in OPEN and story.outcome != "unknown":
            del self._open[gate]

    def supply(self, contents: Mapping[str, bytes]) -> None:
        self._contents |= {d: content for d, content in contents.items() if d in self.wants}

    def finish(self) -> None:
        uses: Counter[int] = Counter()
        for story, entry, policy, roster in self._redeemed:
            try:
                action = Action.model_validate_json(self._contents[story.digest])
                grants = {
                    index: self._grant(self._given[index], entry, uses[index])
                    for index in (granted.grant for granted in story.granted.values())
                    if index in self._given and index < entry.index
                }
                in_force = self._read(Policy, policy), self._read(Roster, roster)
                uses.update(Authority(story, action, *in_force, grants, entry.time).authorise())
            except (Refused, ValueError) as error:
                raise LedgerBroken(
                    f"Entry {entry.index} redeems gate {story.gate} without authority. {error}"
                ) from None

    def _grant(self, given: Entry, at: Entry, used: int) -> Grant:
        revoked = self._revoked.get(f"grant:{given.index}", at.index) < at.index
        return Grant.of(given, self._contents[given.blobs["match"]], used=used, revoked=revoked)

    def _read(self, model: type[Model], digest: str | None) -> Model:
        if (model, digest) not in self._parsed:
            text = self._contents[digest] if digest else b"{}"
            self._parsed[model, digest] = model.model_validate_json(text)
        return self._parsed[model, digest]  # type: ignore[no-any-return]
