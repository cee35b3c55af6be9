"""A worker's claim on a job. Its fencing number shuts out any worker that held the job before."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from ledger import halts, log
from sayso.errors import LedgerBroken
from sayso.limits import Amounts
from workers import leaving
from workers.models import Effect, Job, Leased, Node, Scan
from workers.supervision import Live, Meter, Paused

Claimed = TypeVar("Claimed", Node, Effect, Scan)
_LOOK_SECONDS = 0.5
logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Another worker may have the job now. Stop, and record nothing."""


def claimable(model: type[Claimed]) -> QuerySet[Claimed]:
    if leaving.begun() or halts.current():
        return model.objects.none()
    now = timezone.now()
    jobs = model.objects.filter(state=Job.State.DUE).exclude(lease_until__gte=now)
    if model is Node:
        busy = Node.objects.filter(state__in=Job.ACTIVE, lease_until__gte=now).exclude(
            run__batch=None
        )
        held = Node.objects.filter(state=Job.State.DUE, run__batch__in=busy.values("run__batch"))
        jobs = jobs.exclude(pk__in=held)
    return jobs.exclude(not_before__gt=now).order_by("id")


def name(job: Leased) -> str:
    return f"{job._meta.model_name}-{job.pk}-{job.fence}"


class Lease(Generic[Claimed]):
    def __init__(self, job: Claimed) -> None:
        self.job: Claimed = job
        self.meter, self.live = Meter(Amounts(**job.used), Amounts()), Live()
        self._held: QuerySet[Claimed] = type(job).objects.filter(
            pk=job.pk, fence=job.fence, state=Job.State.DUE, lease_until__isnull=False
        )
        self._released = threading.Event()
        self._lost = self._halted = False
        self._allowance: Callable[[], Amounts] | None = None

    def hold_to(self, allowance: Callable[[], Amounts], *, shared: bool) -> None:
        """If other workers draw on the same budget, each model call is counted under the write
        lock against what they have left, and time is at each renewal."""
        self.meter.limits = allowance()
        if shared:
            self._allowance, self.meter.counting = allowance, self._counting

    @contextmanager
    def _counting(self) -> Iterator[None]:
        with self.writing():
            if self._allowance:
                self.meter.limits = self._allowance()
            yield
            self._held.update(used=self.meter.used.model_dump())

    def check(self) -> None:
        if self._lost:
            raise LeaseLost
        if self._halted:
            raise Paused("All agents were stopped.")
        if leaving.overdue() and not isinstance(self.job, Effect):
            raise Paused("Its worker was stopped.")

    @contextmanager
    def writing(self, *, release: bool = False) -> Iterator[None]:
        """A transaction that commits only while this is still the job's latest lease."""
        with log.writing():
            now = {
                "used": self.meter.used.model_dump(),
                "lease_until": None if release else _expiry(),
                "activity": "" if release else self.live.activity,
                "live": "" if release else self.live.output,
            }
            if not self._held.update(**now):
                self._lost = True
                raise LeaseLost
            for column, value in now.items():
                setattr(self.job, column, value)
            yield

    def _keep(self) -> None:
        """Looks out for a stop, publishes the live view when it changes, and renews the lease."""
        shown, renewed = ("", ""), time.monotonic()
        while not (self._lost or self._released.wait(min(_LOOK_SECONDS, _beat()))):
            try:
                self._lost, self._halted = not self._held.exists(), bool(halts.current())
                view = (self.live.activity, self.live.output)
                if view != shown or time.monotonic() - renewed >= _beat():
                    with suppress(LeaseLost), self._counting():
                        shown, renewed = view, time.monotonic()
            except (Error, LedgerBroken) as error:
                logger.warning("The lease %s was not renewed: %s", name(self.job), error)
                connection.close()
                # Nobody could stop these agents now, and another worker may soon have the job.
                self._lost = time.monotonic() - renewed > settings.SAYSO_LEASE_SECONDS
        connection.close()


@contextmanager
def claim(model: type[Claimed], pk: int) -> Iterator[Lease[Claimed] | None]:
    """The lease, renewed until the block ends; or None if the job is not there to be had."""
    with log.writing():
        related = "project" if model is Scan else "run__project"
        job = claimable(model).select_related(related).filter(pk=pk).first()
        if job:
            if job.lease_until:
                # Its last worker died. Charging for that bounds a job that kills every worker.
                job.used["time"] = job.used.get("time", 0) + _beat()
            job.fence, job.lease_until = job.fence + 1, _expiry()
            job.save(update_fields=["fence", "lease_until", "used"])
    if job is None:
        yield None
        return
    lease = Lease(job)
    keeper = threading.Thread(target=lease._keep, name=name(job), daemon=True)
    keeper.start()
    try:
        yield lease
    finally:
        lease._released.set()
        # Or a renewal that is under way could land after the job has been let go.
        keeper.join()


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.SAYSO_LEASE_SECONDS)


def _beat() -> float:
    return float(settings.SAYSO_LEASE_SECONDS) / 4
