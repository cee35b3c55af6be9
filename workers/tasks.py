"""The Celery tasks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery.signals import worker_init
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet

from ledger import stalls
from workers import broker, engine, jobs, leases
from workers.models import JOBS
from workers.triage import fixes, reflections

# The pool has more threads than this, so an approved push never queues behind long attempts.
_attempt_slots = threading.BoundedSemaphore(settings.SAYSO_CONCURRENCY)
worker_init.connect(stalls.limit)


@broker.app.task(name="advance")
def advance(run: int) -> None:
    with own_connection():
        engine.advance(run)
        dispatch()


@broker.app.task(name="triage")
def triage() -> None:
    with own_connection():
        fixes.catch_up()
        reflections.catch_up()
        dispatch()


@broker.app.task(name="work")
def work(kind: str) -> None:
    """Takes jobs until none is due. It sends no message, or those that came to nothing would breed
    faster than they are read."""
    is_long = kind != "effect"
    if is_long and not _attempt_slots.acquire(blocking=False):
        return
    try:
        with own_connection():
            while pk := _due(kind).first():
                jobs.do(kind, pk)
    finally:
        if is_long:
            _attempt_slots.release()


def dispatch() -> None:
    """One nudge for each job that is due and that no worker holds, up to what one can take on."""
    for kind in ("effect", "node", "scan"):
        for _ in _due(kind)[: settings.SAYSO_CONCURRENCY]:
            broker.send("work", kind)


def _due(kind: str) -> "QuerySet[Any, int]":
    model: Any = JOBS[kind]
    return leases.claimable(model).values_list("id", flat=True)


@contextmanager
def own_connection() -> Iterator[None]:
    """An idle thread keeps no connection, so a database restart leaves none broken."""
    try:
        yield
    finally:
        connection.close()
