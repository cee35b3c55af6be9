"""Figures for Prometheus. Each is read from the database or the home when it is asked for, so every
server gives the same, and none is lost in a restart."""

from collections.abc import Iterable, Iterator, Mapping

from django.db import connection
from django.db.models import Count, Min, Q
from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from console.models import Delivery
from ledger import halts, log, sql, trust
from ledger.models import Gate
from sayso.states import UNDECIDED
from workers import leases
from workers.models import JOBS, Job, Run

_SIZE = {
    "postgresql": "SELECT pg_database_size(current_database())",
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
}


def respond() -> HttpResponse:
    return HttpResponse(generate_latest(_Figures()), CONTENT_TYPE_PLAIN_0_0_4)


class _Figures(Collector):
    def collect(self) -> Iterable[Gauge]:
        yield from _gates()
        yield from _work()
        yield from _ledger()


def _gates() -> Iterator[Gauge]:
    now, inbox = timezone.now(), Q(kind="finding")
    waiting = Gate.objects.filter(state__in=UNDECIDED)
    counts: dict[str, float] = {}
    ages = {}
    for name, gates in {"queue": waiting.exclude(inbox), "inbox": waiting.filter(inbox)}.items():
        found = gates.aggregate(
            oldest=Min("created_at", filter=Q(state="pending")),
            **{state: Count("id", filter=Q(state=state)) for state in UNDECIDED},
        )
        counts |= {f"{name} {state}": found[state] for state in sorted(UNDECIDED)}
        ages[name] = (now - (found["oldest"] or now)).total_seconds()
    yield _labelled("gates", "Gates that wait for a person.", "list state", counts)
    yield _labelled("oldest_gate_seconds", "The age of the oldest pending gate.", "list", ages)
    unsent = Delivery.objects.filter(due_at__isnull=False).count()
    yield Gauge("sayso_notices_unsent", "Messages in the outbox.", unsent)


def _work() -> Iterator[Gauge]:
    now = timezone.now()
    runs = {state: Run.objects.filter(state=state).count() for state in ("running", "waiting")}
    yield _labelled("runs", "Runs that have not ended.", "state", runs)
    queued, held = {}, {}
    for kind, model in JOBS.items():
        due = model.objects.filter(state=Job.State.DUE)
        queued[kind] = leases.claimable(model).count()  # type: ignore[type-var]
        held[f"{kind} held"] = due.filter(lease_until__gte=now).count()
        held[f"{kind} expired"] = due.filter(lease_until__lt=now).count()
    yield _labelled("jobs_queued", "Jobs that wait for a worker.", "kind", queued)
    yield _labelled("leases", "Workers' claims on jobs.", "kind state", held)


def _ledger() -> Iterator[Gauge]:
    yield Gauge("sayso_ledger_entries", "Entries in the ledger.", log.size())
    yield Gauge("sayso_ledger_alarm", "1 while the ledger does not verify.", bool(trust.alarm()))
    yield Gauge("sayso_agents_stopped", "1 while all agents are stopped.", bool(halts.current()))
    [(size,)] = sql.rows(_SIZE[connection.vendor])
    yield Gauge("sayso_database_bytes", "The database's size on disk.", size)


def _labelled(name: str, meaning: str, labels: str, values: Mapping[str, float]) -> Gauge:
    """`labels`, and each key of `values`, are words between spaces."""
    gauge = Gauge(f"sayso_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        gauge.add_metric(key.split(), value)
    return gauge
