"""Both keys, from signed entries alone. A run's gate has unsigned entries too, so the terms in a
story, and any state that follows from them, prove nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from sayso import rules
from sayso.actions import Action
from sayso.errors import Refused
from sayso.grants import Grant
from sayso.matching import Asked
from sayso.policy import Policy
from sayso.roster import Roster
from sayso.story import Story


@dataclass(frozen=True)
class Authority:
    """One gate, under the policy, roster and grants of the moment `now`."""

    story: Story
    action: Action
    policy: Policy
    roster: Roster
    grants: Mapping[int, Grant]
    now: datetime

    @property
    def asked(self) -> Asked:
        return Asked(self.action, self.story.opened.agent, self.story.opened.project)

    @cached_property
    def terms(self) -> rules.Terms:
        return rules.assess(self.policy, self.asked)

    def counts(self, person: str, at: datetime) -> bool:
        """Whether an approval that this person gave at that time would count now."""
        escalated = self.story.escalated_by(self.terms, at)
        owner = self.story.opened.owner
        return person in self.roster.approvers(self.terms, owner, escalated=escalated)

    def covers(self, grant: Grant) -> bool:
        """An amended action is a person's own wording, and starts with no approvals."""
        return not self.story.opened.amends and grant.covers(
            self.asked, self.terms, self.policy, self.now
        )

    @cached_property
    def approvals(self) -> dict[str, datetime]:
        """Those of the story's that stand."""
        given = self.story.approvals.items()
        return {p: at for p, at in given if self.counts(p, at) and self._is_theirs(p)}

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
        if self.now >= since + timedelta(seconds=terms.valid_for):
            raise Refused("expired", f"The approval of gate {gate} has expired.")
        return sorted(g.grant for p, g in self.story.granted.items() if p in self.approvals)

    def _is_theirs(self, person: str) -> bool:
        if (granted := self.story.granted.get(person)) is None:
            return True
        grant = self.grants.get(granted.grant)
        return grant is not None and grant.entry.actor == person and self.covers(grant)
