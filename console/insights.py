"""How reviewing and runs have gone over a period, from the projections."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from django.db.models import F
from django.utils import timezone

from ledger.models import Decision, Gate
from workers.models import Attempt, Node, Run

WAITS = {"under 1 min": 60, "to 10 min": 600, "to 1 h": 3600, "to 4 h": 14400, "to 24 h": 86400}
_ENOUGH, _NEARLY_ALL, _GLANCE = 10, 0.95, 3.0
_RUNS_SHOWN = 12


def percentile(values: Sequence[float], share: float = 0.5) -> float | None:
    return sorted(values)[min(int(len(values) * share), len(values) - 1)] if values else None


@dataclass
class Tally:
    """Approvals and rejections given in person. Deferrals and grants are left out."""

    approved: int = 0
    rejected: int = 0
    glances: int = 0
    """Approvals in bulk, or after too short a look to have read the gate."""
    waits: list[float] = field(default_factory=list)
    looks: list[float] = field(default_factory=list)

    @property
    def decided(self) -> int:
        return self.approved + self.rejected

    @property
    def rate(self) -> float | None:
        return self.approved / self.decided if self.decided else None

    @property
    def wait(self) -> float | None:
        return percentile(self.waits)

    @property
    def long_wait(self) -> float | None:
        return percentile(self.waits, 0.9)

    @property
    def look(self) -> float | None:
        return percentile(self.looks)

    @property
    def spent(self) -> float | None:
        return sum(self.looks) if self.looks else None

    @property
    def rubber_stamped(self) -> bool:
        agreeable = self.decided >= _ENOUGH and self.approved >= _NEARLY_ALL * self.decided
        return agreeable and self.glances * 2 > self.approved


class Reviewing:
    def __init__(self, since: datetime) -> None:
        self.overall = Tally()
        rules: defaultdict[str, Tally] = defaultdict(Tally)
        people: defaultdict[str, Tally] = defaultdict(Tally)
        first, today = timezone.localdate(since), timezone.localdate()
        self.days: dict[date, Tally] = {
            first + timedelta(days=n): Tally() for n in range((today - first).days + 1)
        }
        zone = timezone.get_current_timezone()
        rows = Decision.objects.filter(time__gte=since, decision__in=["approve", "reject"])
        columns = ("decision", "actor", "time", "bulk", "milliseconds")
        for decision, actor, time, bulk, milliseconds, rule, asked in rows.values_list(
            *columns, "gate__rule", "gate__created_at"
        ).iterator():
            look = None if milliseconds is None else milliseconds / 1000
            day = self.days.setdefault(time.astimezone(zone).date(), Tally())
            for tally in (self.overall, rules[rule], people[actor], day):
                tally.approved += decision == "approve"
                tally.rejected += decision == "reject"
                tally.glances += decision == "approve" and (bulk or (look or _GLANCE) < _GLANCE)
                tally.waits.append((time - asked).total_seconds())
                tally.looks += [] if look is None else [look]
        self.rules, self.people = (
            sorted(group.items(), key=lambda pair: -pair[1].decided) for group in (rules, people)
        )
        self.stamped = [(rule, tally) for rule, tally in self.rules if tally.rubber_stamped]
        self.busiest = max(tally.decided for tally in self.days.values())
        bounds = list(WAITS.values())
        counts = Counter(bisect(bounds, wait) for wait in self.overall.waits)
        self.waits = [(name, counts[n]) for n, name in enumerate([*WAITS, "longer"])]
        self.commonest = max(counts.values(), default=0)
        self.unanswered = Gate.objects.filter(
            state="expired", changed_at__gte=since, approvals__lt=F("approvals_needed")
        ).count()


class Running:
    def __init__(self, since: datetime) -> None:
        firsts = Attempt.objects.filter(
            node__run__created_at__gte=since,
            node__kind="make",
            number=1,
            state__in=["passed", "failed"],
        )
        counts = Counter(firsts.values_list("node__run__project__name", "state"))
        self.projects = [
            (name, counts[name, "passed"], counts[name, "passed"] + counts[name, "failed"])
            for name in sorted({name for name, _ in counts})
        ]
        tried = counts.total()
        self.pass_rate = sum(passed for _, passed, _ in self.projects) / tried if tried else None
        costs: defaultdict[int, float] = defaultdict(float)
        for run, used in Node.objects.filter(run__created_at__gte=since).values_list("run", "used"):
            if used.get("cost") is not None:
                costs[run] += used["cost"]
        self.cost, self.total = percentile(list(costs.values())), sum(costs.values())
        self.unpriced = Run.objects.filter(created_at__gte=since).count() - len(costs)
        dearest = sorted(costs, key=costs.__getitem__, reverse=True)[:_RUNS_SHOWN]
        runs = Run.objects.in_bulk(dearest)
        self.costs = [(runs[pk], costs[pk]) for pk in dearest]
