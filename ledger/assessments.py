"""Applies the policy, the roster and the grants in force to gates."""

from datetime import datetime

from django.utils import timezone

from ledger import grants, policies, rosters, stories
from ledger.models import Gate
from ledger.stories import SAYSO, Moment
from sayso import rules
from sayso.actions import Action
from sayso.authority import Authority
from sayso.matching import Asked
from sayso.moves import Assessed, Granted, Reassessed
from sayso.states import OPEN, TURNED_DOWN
from sayso.story import Story


class InForce:
    def __init__(self) -> None:
        self.policy_version, self.roster_version = policies.current(), rosters.current()
        self.policy, self.roster = self.policy_version.policy, self.roster_version.roster

    def assess(self, asked: Asked, owner: str | None) -> Assessed:
        terms = rules.assess(self.policy, asked)
        shortfall = self.roster.shortfall(terms, owner)
        return Assessed(terms=terms, policy=self.policy_version.index, shortfall=shortfall)

    def authority(self, story: Story, action: Action, now: datetime) -> Authority:
        theirs = grants.load([granted.grant for granted in story.granted.values()])
        return Authority(story, action, self.policy, self.roster, theirs, now)

    def apply_grants(self, moment: Moment, action: Action) -> None:
        """A use is held for each gate that a grant approves, so that the approval can be spent."""
        story, now = moment
        if story.state != "pending" or not (active := grants.active(now, story.opened.agent)):
            return
        if _turned_down(story):
            return
        authority = self.authority(story, action, now)
        for grant in active:
            giver, index = grant.entry.actor, grant.entry.index
            if (
                story.welcomes_grant_by(giver)
                and authority.counts(giver, now)
                and authority.covers(grant)
            ):
                held = Gate.objects.filter(
                    state__in=OPEN, approvers__contains=f" {grants.origin(index)} "
                )
                if grant.used + held.count() < grant.given.uses:
                    granted = Granted(grant=index, by=giver, until=grant.expires_at)
                    stories.record(moment, "gate.granted", SAYSO, data=granted)

    def reassess(self, moment: Moment, action: Action) -> bool:
        story, now = moment
        authority = self.authority(story, action, now)
        assessed = self.assess(
            Asked(action, story.opened.agent, story.opened.project), story.opened.owner
        )
        dropped = story.approvals.keys() - authority.approvals.keys()
        if story.granted and _turned_down(story):
            dropped |= story.granted.keys()
        if story.assignee and not authority.counts(story.assignee, now):
            dropped.add(story.assignee)
        same = (assessed.terms, assessed.shortfall) == (story.terms, story.shortfall)
        if changed := bool(dropped) or not same:
            data = Reassessed(**dict(assessed), dropped=sorted(dropped))
            stories.record(moment, "gate.reassessed", SAYSO, data=data)
        self.apply_grants(moment, action)
        return changed


def _turned_down(story: Story) -> bool:
    """A grant must not undo a person's no."""
    return Gate.objects.filter(digest=story.digest, state__in=TURNED_DOWN).exists()


def reassess_open_gates(**only: str) -> int:
    """Call it inside the transaction that changed what is in force. Returns how many gates that
    changed."""
    in_force, changed, rows = InForce(), 0, Gate.objects.filter(state__in=OPEN).order_by("id")
    for story, action in stories.with_actions(rows.filter(**only)):
        moment = stories.bring_to(story, timezone.now())
        if story.state in OPEN:
            changed += in_force.reassess(moment, action)
    return changed
