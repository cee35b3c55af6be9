"""What a given person can do about gates."""

from datetime import datetime

from django.db.models import Q, QuerySet

from ledger import rosters
from ledger.models import Gate, User
from sayso.actions import QUESTION_KINDS
from sayso.errors import Forbidden
from sayso.states import REDEEMABLE, UNDECIDED
from sayso.story import Story

PRESETS = ("Looks right", "Checks pass and the diff is as asked", "Expected and low risk")


class Reviewer:
    """One person before one gate. Each obstacle is a sentence, or None if there is none."""

    def __init__(self, user: User, story: Story, now: datetime) -> None:
        self.user, self._story = user, story
        self._roster = roster = rosters.current().roster
        escalated = story.escalated_by(story.terms, now)
        self._panel = roster.panel(story.terms, escalated=escalated)
        self._approvers = roster.approvers(story.terms, story.opened.owner, escalated=escalated)

    @property
    def candidates(self) -> list[str]:
        """Those whose approval would still count."""
        return sorted(self._approvers - self._story.approvals.keys())

    @property
    def obstacle(self) -> str | None:
        """To anything but approving and amending. An admin can always say no."""
        if self.user.actor not in self._roster.people:
            return "Auditors can read everything, but cannot decide."
        if self.user.actor not in self._panel and not self.user.is_admin:
            return self._outside
        return None

    @property
    def obstacle_to_amending(self) -> str | None:
        if self.user.actor not in self._panel:
            return self.obstacle or self._outside
        return None

    @property
    def obstacle_to_approval(self) -> str | None:
        actor = self.user.actor
        if obstacle := self.obstacle_to_amending:
            return obstacle
        if actor in self._story.granted:
            return "Your grant has approved this already. It needs someone else."
        if actor in self._story.approvals:
            return "You have approved this already. It needs someone else."
        if self._roster.lacks_passkey(actor, self._story.terms):
            return "To approve this you need a passkey. Add one under Settings."
        if actor not in self._approvers:
            return "This was asked on your behalf, and its rule needs an independent approver."
        return None

    @property
    def may_revoke(self) -> bool:
        """The whole of an approval that is ready to be redeemed, or their own part of one."""
        story = self._story
        own = story.state in UNDECIDED and self.user.actor in story.approvals
        return not self.obstacle and (own or story.state in REDEEMABLE)

    def require(self) -> None:
        if self.obstacle:
            raise Forbidden(self.obstacle)

    @property
    def _outside(self) -> str:
        return f"This is for the team {self._story.terms.team}, which you are not in."


def needs_note(story: Story) -> bool:
    """No agent does the work, so what a person writes is the only record of it."""
    return story.ours and story.opened.kind == "human_only"


def suits_bulk(kind: str, risk: str) -> bool:
    """A run's question wants an answer of its own."""
    return risk != "high" and kind not in QUESTION_KINDS


def routine(gates: QuerySet[Gate]) -> QuerySet[Gate]:
    """Those that suit bulk."""
    return gates.exclude(risk="high").exclude(kind__in=QUESTION_KINDS)


def waiting_for(user: User) -> QuerySet[Gate]:
    """The pending gates to which this person's approval would count, unless another has them.
    Findings wait in the inbox instead."""
    teams = rosters.current().roster.people.get(user.actor)
    if teams is None:
        return Gate.objects.none()
    put_to_them = Q(team__in=["", *teams]) | Q(escalated_to__in=teams)
    partly_approved = Gate.objects.filter(state="pending", approvals__gt=0)
    return (
        Gate.objects.filter(put_to_them, state="pending", assignee__in=["", user.actor])
        .exclude(kind="finding")
        .exclude(independent=True, owner=user.actor)
        .exclude(pk__in=partly_approved.filter(approvers__contains=f" {user.actor} "))
    )
