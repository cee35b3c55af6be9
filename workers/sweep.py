"""Finds whatever a lost message or a dead worker left behind."""

import logging
import time

from django.conf import settings

from ledger import gates
from ledger.models import Gate
from sayso.states import UNDECIDED
from workers import broker, engine, scratch, setups, tasks, timetables, turns
from workers.models import Effect, Job, Node, Run
from workers.triage import fixes, reflections

logger = logging.getLogger(__name__)


def sweep() -> None:
    # These come first, since on a full disk nothing else can be done until they have made room.
    setups.prune()
    scratch.remove_abandoned()
    gates.catch_up()
    turns.lapse()
    granted = Gate.objects.filter(kind__in=["access", "plan"], state="approved")
    answered = set(filter(None, map(Run.id_in, granted.values_list("origin", flat=True))))
    asking = Run.objects.exclude(gate=None).exclude(gate__state__in=UNDECIDED)
    answered.update(asking.values_list("id", flat=True))
    for model in (Node, Effect):
        waiting = model.objects.filter(state=Job.State.WAITING).exclude(gate__state__in=UNDECIDED)
        answered.update(waiting.values_list("run", flat=True))
    for run in sorted(answered):
        try:
            engine.advance(run)
        except Exception as error:
            logger.error("Run %s cannot go on: %s", run, error)
    for chore in (fixes.catch_up, reflections.catch_up, timetables.tick):
        try:
            chore()
        except Exception as error:
            logger.error("%s cannot go on: %s", chore.__module__, error)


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
