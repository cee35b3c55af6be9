"""Finds whatever a lost message or a dead worker left behind."""

import logging
import time

from django.conf import settings

from ledger import gates
from sayso.errors import LedgerBroken
from sayso.story import UNDECIDED
from workers import broker, engine, leases, scratch, tasks
from workers.models import JOBS, Job

logger = logging.getLogger(__name__)


def sweep() -> None:
    gates.catch_up()
    for model in JOBS.values():
        answered = model.objects.filter(state=Job.State.WAITING).exclude(gate__state__in=UNDECIDED)
        for run in answered.values_list("run", flat=True):
            try:
                engine.advance(run)
            except LedgerBroken as error:
                logger.error("Run %s cannot go on. %s", run, error)
    # Listed before the leases are read, so that a directory made meanwhile is not mistaken.
    directories = scratch.existing()
    held = {
        leases.name(job)
        for model in JOBS.values()
        for job in model.objects.filter(state=Job.State.DUE, lease_until__isnull=False)
    }
    for directory in directories:
        if directory.name not in held:
            scratch.remove(directory)


def forever() -> None:
    while True:
        for chore in (sweep, tasks.dispatch, broker.prune):
            try:
                with tasks.own_connection():
                    chore()
            except Exception as error:
                logger.warning(
                    "The sweep's %s failed, and will be tried again: %s", chore.__name__, error
                )
        time.sleep(settings.SAYSO_LEASE_SECONDS / 6)
