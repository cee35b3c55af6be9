"""Both keys, from signed entries alone. A run's gate has unsigned entries too, so the terms in a
story, and any state that follows from them, prove nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from sayso import passkeys, rules
from sayso.actions import Action
from sayso.entries import Entry
from sayso.errors import Refused
from sayso.grants import NEVER_GRANTED, Grant
from sayso.matching import Asked, fits
from sayso.policy import Policy
from sayso.roster import Roster
from sayso.story import Story

SKEW = timedelta(minutes=5)
"""How far two hosts' clocks may differ."""


@dataclass(frozen=True)
class Authority:
    """One gate, under the policy, roster and grants of the moment `now`."""

    story: Story
    action: Action | None
    """None once it is redacted. Then the terms that the gate records have to do."""
    policy: Policy
    roster: Roster
    grants: Mapping[int, Grant]
    now: datetime

    @property
    def asked(self) -> Asked | None:
        opened = self.story.opened
        return Asked(self.action, opened.agent, opened.project) if self.action else None

    @cached_property
    def terms(self) -> rules.Terms:
        return rules.assess(self.policy, self.asked) if self.asked else self.story.terms

    def counts(self, person: str, at: datetime) -> bool:
        """Whether an approval that this person gave at that time would count now."""
        escalated = self.story.escalated_by(self.terms, at)
        owner = self.story.opened.owner
        return person in self.roster.approvers(self.terms, owner, escalated=escalated)

    def covers(self, grant: Grant) -> bool:
        """An amended action is a person's own wording, and starts with no approvals."""
        opened, entry = self.story.opened, grant.entry
        return (
            not opened.amends
            and (grant.state(self.now), grant.given.agent) == ("active", opened.agent)
            and self._in_scope(grant)
            and self._stands(entry, lambda: passkeys.grant_statement(entry.data, entry.blobs))
        )

    @cached_property
    def approvals(self) -> dict[str, datetime]:
        """Those of the story's that stand."""
        given = self.story.approvals.items()
        return {p: e.time for p, e in given if self.counts(p, e.time) and self._is_theirs(p)}

    def source(self, person: str) -> Entry:
        """The entry in which they gave an approval that stands."""
        granted = self.story.granted.get(person)
        return self.grants[granted.grant].entry if granted else self.story.approvals[person]

    def authorise(self) -> list[int]:
        """Raises Refused unless the gate may be redeemed. Returns the grants that this spends."""
        terms, gate = self.terms, self.story.gate
        if terms.effect == "deny":
            raise Refused("denied", f"The rule “{terms.rule}” denies this action.")
        if terms.effect == "allow":
            return []
        since = terms.quorum_at(self.approvals.values())
        if since is None:
            raise Refused("pending", f"Gate {gate} lacks the approvals that it needs.")
        if self.now < max(self.source(person).time for person in self.approvals) - SKEW:
            raise Refused("early", f"The clock is behind the approval of gate {gate}.")
        if self.now >= since + timedelta(seconds=terms.valid_for):
            raise Refused("expired", f"The approval of gate {gate} has expired.")
        return sorted(g.grant for p, g in self.story.granted.items() if p in self.approvals)

    def _in_scope(self, grant: Grant) -> bool:
        if self.asked:
            return grant.covers(self.asked, self.terms, self.policy)
        kind = self.story.opened.kind
        return (
            fits(kind, grant.match.kind) and kind not in NEVER_GRANTED and self.terms.risk != "high"
        )

    def _is_theirs(self, person: str) -> bool:
        if (granted := self.story.granted.get(person)) is None:
            entry, opening = self.story.approvals[person], self.story.opening
            return self._stands(entry, lambda: passkeys.approval_statement(opening, entry.blobs))
        grant = self.grants.get(granted.grant)
        return grant is not None and grant.entry.actor == person and self.covers(grant)

    def _stands(self, entry: Entry, statement: Callable[[], str]) -> bool:
        """Whoever has ever had a passkey must have signed with one that they still have."""
        if entry.index < self.roster.restored:
            return False
        keys = self.roster.passkeys.get(entry.actor)
        return keys is None or passkeys.signer_of(entry, statement(), keys) is not None
