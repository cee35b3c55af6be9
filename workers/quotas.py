"""Whether a host should take a turn now, and when to ask again. All of it is read from the turns
themselves, so a slot cannot be spent twice, or lost."""

from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile
from math import ceil

from django.db.models import QuerySet
from django.utils import timezone

from ledger import halts, policies, trust
from ledger.models import Gate
from sayso.states import UNDECIDED
from sayso.text import count
from sayso.turns import Advice, QuotaView, Reason
from workers.models import Attempt, Job, Node, Turn

_SOON, _LATER, _MUCH_LATER = (timedelta(minutes=n) for n in (0.5, 15, 60))
_FAILURES = 3
_FIRST_REST, _DOUBLINGS = timedelta(minutes=5), 6


def turns_of(agent: str) -> QuerySet[Turn]:
    return Turn.objects.filter(attempt__node__run__agent=agent).defer("parcel").order_by("id")


class Outlook:
    def __init__(self, agent: str, project: str | None) -> None:
        self._now = timezone.now()
        self._quota = policies.current().policy.quota(agent)
        self._turns = turns_of(agent).select_related("attempt__node__run__project")
        self._nodes = Node.objects.filter(run__agent=agent, run__hosted=True)
        if project:
            self._nodes = self._nodes.filter(run__project__name=project)
        running = self._turns.filter(attempt__state="running")
        self.held = [turn for turn in running if turn.phase != "lapsed"]
        self._window = timedelta(seconds=self._quota.per)
        recent = self._turns.filter(completed_at__gt=self._now - self._window)
        times = recent.filter(attempt__state="passed").values_list("completed_at", flat=True)
        self._spent = sorted(filter(None, times))
        self.open_gates = Gate.objects.filter(agent=agent, state__in=UNDECIDED).count()

    @cached_property
    def offers(self) -> QuerySet[Attempt]:
        offered = self._nodes.filter(state=Job.State.OFFERED)
        unclaimed = Attempt.objects.filter(node__in=offered, state="running", turn=None)
        return unclaimed.select_related("node__run__project").order_by("node")

    @property
    def quota(self) -> QuotaView:
        quota = self._quota
        return QuotaView(
            turns=quota.turns, per=quota.per, spent=len(self._spent), held=len(self.held)
        )

    @property
    def advice(self) -> Advice:
        reason, why, at = self._weigh()
        seconds = ceil((at - self._now).total_seconds())
        return Advice(run=reason == "ready", reason=reason, why=why, wake_at=at, wake_in=seconds)

    def _weigh(self) -> tuple[Reason, str, datetime]:
        now, quota = self._now, self._quota
        gates = f"{count(self.open_gates, 'gate')} of this agent's must be decided first."
        if alarm := trust.alarm():
            return "unhealthy", f"The ledger does not verify. {alarm}", now + _LATER
        if halts.current():
            return "stopped", "All agents are stopped.", now + _LATER
        if len(self._spent) >= quota.turns:
            frees = self._spent[-quota.turns] + self._window
            return "quota", f"The quota of {count(quota.turns, 'turn')} is spent.", frees
        if len(self._spent) + len(self.held) >= quota.turns:
            return "quota", "Open turns hold the rest of the quota.", now + _SOON
        if self.open_gates >= quota.open_gates:
            return "gates", gates, now + _LATER
        if (rested := self._rest()) > now:
            return "failing", f"The last {_FAILURES} turns or more failed.", rested
        if self.offers.exists():
            return "ready", "A turn is on offer.", now
        if self._nodes.filter(run__state="running").exists():
            return "busy", "The work is claimed, or is with a worker.", now + _SOON
        if self._nodes.filter(run__state="waiting").exists():
            return "gates", gates, now + _LATER
        return "idle", "There is no work. Submit some with `sayso run --turns`.", now + _MUCH_LATER

    def _rest(self) -> datetime:
        """A host whose turns keep failing is slowed down, before it spends every run's attempts."""
        latest = self._turns.exclude(attempt__state="running").reverse()[: _FAILURES + _DOUBLINGS]
        failed = list(takewhile(lambda turn: turn.phase != "passed", latest))
        if len(failed) < _FAILURES:
            return self._now
        ended = failed[0].completed_at or min(failed[0].expires_at, failed[0].claimed_at + _LATER)
        return ended + _FIRST_REST * (1 << (len(failed) - _FAILURES))
