"""The two Celery tasks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from workers import broker, engine, jobs, leases
from workers.models import Effect, Node

# The pool has more threads than this, so an approved push never queues behind long attempts.
_attempt_slots = threading.BoundedSemaphore(settings.SAYSO_CONCURRENCY)


@broker.app.task(name="advance")
def advance(run: int) -> None:
    with own_connection():
        engine.advance(run)
        dispatch()


@broker.app.task(name="work")
def work(kind: str, pk: int) -> None:
    with own_connection():
        if kind != "node":
            jobs.do(kind, pk)
        elif _attempt_slots.acquire(blocking=False):
            try:
                jobs.do(kind, pk)
            finally:
                _attempt_slots.release()
        else:
            return
        dispatch()


def dispatch() -> None:
    """Nudge the oldest jobs that are due, and that no worker holds."""
    for kind, due in (("effect", leases.claimable(Effect)), ("node", leases.claimable(Node))):
        for pk in due.values_list("id", flat=True)[: settings.SAYSO_CONCURRENCY]:
            broker.send("work", kind, pk)


@contextmanager
def own_connection() -> Iterator[None]:
    """An idle thread keeps no connection, so a database restart leaves none broken."""
    try:
        yield
    finally:
        connection.close()
