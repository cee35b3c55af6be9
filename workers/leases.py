"""A worker's claim on a job. Its fencing number shuts out any worker that held the job before."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from ledger import log
from workers.models import Effect, Job, Node

Claimed = TypeVar("Claimed", Node, Effect)
logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Another worker may have the job now. Stop, and record nothing."""


def claimable(model: type[Claimed]) -> QuerySet[Claimed]:
    free = Q(lease_until=None) | Q(lease_until__lt=timezone.now())
    return model.objects.filter(free, state=Job.State.DUE).order_by("id")


def name(job: Job) -> str:
    return f"{job._meta.model_name}-{job.pk}-{job.fence}"


class Lease(Generic[Claimed]):
    def __init__(self, job: Claimed) -> None:
        self.job: Claimed = job
        self._row: QuerySet[Claimed] = type(job).objects.filter(pk=job.pk, fence=job.fence)
        self._began = time.monotonic() - job.seconds
        self._released = threading.Event()
        self._lost = False

    @property
    def seconds(self) -> float:
        """The job's working time, under this lease and all before it."""
        return time.monotonic() - self._began

    def check(self) -> None:
        if self._lost:
            raise LeaseLost

    @contextmanager
    def writing(self, *, release: bool = False) -> Iterator[None]:
        """A transaction that commits only while this is still the job's latest lease."""
        with log.writing():
            self.job.seconds = self.seconds
            until = None if release else _expiry()
            held = self._row.filter(state=Job.State.DUE, lease_until__isnull=False)
            if not held.update(lease_until=until, seconds=self.job.seconds):
                self._lost = True
                raise LeaseLost
            yield

    def _renew(self) -> None:
        while not self._released.wait(_beat()):
            try:
                with self.writing():
                    pass
            except LeaseLost:
                break
            except Error as error:
                logger.warning("The lease %s was not renewed: %s", name(self.job), error)
                connection.close()
        connection.close()


@contextmanager
def claim(model: type[Claimed], pk: int) -> Iterator[Lease[Claimed] | None]:
    """The lease, renewed until the block ends; or None if the job is not there to be had."""
    with log.writing():
        job = claimable(model).select_related("run__project").filter(pk=pk).first()
        if job:
            if job.lease_until:
                # Its last worker died. Charging for that bounds a job that kills every worker.
                job.seconds += _beat()
            job.fence, job.lease_until = job.fence + 1, _expiry()
            job.save(update_fields=["fence", "lease_until", "seconds"])
    if job is None:
        yield None
        return
    lease = Lease(job)
    threading.Thread(target=lease._renew, name=name(job), daemon=True).start()
    try:
        yield lease
    finally:
        lease._released.set()


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.SAYSO_LEASE_SECONDS)


def _beat() -> float:
    return float(settings.SAYSO_LEASE_SECONDS) / 4
