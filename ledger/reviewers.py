"""What a given person can do about gates."""

from django.db.models import Exists, OuterRef, QuerySet

from ledger.models import Decision, Gate, User
from sayso.story import Story

PRESETS = ("Looks right", "Checks pass and the diff is as asked", "Expected and low risk")


def obstacle_to_approval(story: Story, user: User) -> str | None:
    if user.actor in story.approvals:
        return "You have approved this already. It needs someone else."
    if not story.terms.counts(user.actor, story.opened.owner):
        return "This was asked on your behalf, and its rule needs an independent approver."
    return None


def waiting_for(user: User) -> QuerySet[Gate]:
    """The pending gates to which this person's approval would count."""
    if not user.may_decide:
        return Gate.objects.none()
    approved = Decision.objects.filter(gate=OuterRef("pk"), actor=user.actor, decision="approve")
    pending = Gate.objects.filter(state="pending")
    return pending.exclude(independent=True, owner=user.actor).exclude(Exists(approved))
