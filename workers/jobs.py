"""Does one due job under its lease. However it goes, it does not end in silence."""

import logging
from collections.abc import Callable
from pathlib import Path

from django.db import InterfaceError, InternalError, OperationalError

from sayso.errors import LedgerBroken, SaysoError
from sayso.text import visible
from workers import effects, engine, leases, loop, scratch
from workers.leases import Claimed, Lease, LeaseLost
from workers.models import Effect, Job, Node, Scan
from workers.triage import scans

logger = logging.getLogger(__name__)


def do(kind: str, pk: int) -> None:
    try:
        if kind == "node":
            _do(Node, pk, loop.work, loop.give_up)
        elif kind == "scan":
            _do(Scan, pk, scans.work, scans.give_up)
        else:
            _do(Effect, pk, effects.work, effects.give_up)
    except LeaseLost:
        logger.info("The %s %s was stopped, or passed to another worker.", kind, pk)


def _do(
    model: type[Claimed],
    pk: int,
    work: Callable[[Lease[Claimed], Path], None],
    give_up: Callable[[Lease[Claimed], str], None],
) -> None:
    with leases.claim(model, pk) as lease:
        if lease is None:
            return
        try:
            with scratch.directory(leases.name(lease.job)) as root:
                work(lease, root)
            return
        except (LeaseLost, LedgerBroken, InterfaceError, InternalError, OperationalError):
            # Nothing can be recorded now. The lease runs out, and the sweep finds the job again.
            raise
        except (SaysoError, OSError) as error:
            why = visible(str(error))
        except Exception as error:
            logger.exception("The job %s failed.", leases.name(lease.job))
            why = f"Sayso failed unexpectedly ({type(error).__name__}). The worker's log has more."
        with lease.writing(release=True):
            if isinstance(lease.job, Job):
                lease.job.refresh_from_db(fields=["state", "gate"])
                lease.job.run.refresh_from_db()
                give_up(lease, why)
                engine.advance(lease.job.run_id)
            else:
                lease.job.refresh_from_db()
                give_up(lease, why)
