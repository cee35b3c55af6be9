"""Checks the whole ledger: entries against the last checkpoint, then blobs, then projections."""

from collections.abc import Callable

from ledger import blobs, checkpoints, log, projections, trust
from ledger.models import Alarm
from ledger.remarks import written
from sayso.chain import Chain
from sayso.errors import BadInput, LedgerBroken, Refused
from sayso.notes import Checkpoint
from sayso.replay import Replay


def verify(*others: Callable[[], None]) -> Checkpoint:
    """A failure raises the alarm, which stops decisions and redemptions."""
    try:
        _verify_entries()
        for check in (projections.verify, *others):
            check()
    except LedgerBroken as error:
        trust.raise_alarm(error)
        raise
    return checkpoints.sign()


def lift_alarm(*others: Callable[[], None], reason: str, actor: str) -> None:
    """Only once everything verifies again, and with an entry that says what was wrong."""
    if not (reason := written(reason)):
        raise BadInput("Say what was wrong, and what you did about it.")
    if trust.alarm() is None:
        raise Refused("sound", "There is no alarm to lift.")
    verify(*others)
    with log.writing():
        if cause := trust.alarm():
            Alarm.objects.all().delete()
            said = {"cause": cause.encode(), "reason": reason.encode()}
            log.append("alarm.cleared", actor, blobs=said)


def _verify_entries() -> None:
    last = checkpoints.last()
    replay = Replay(lambda digest: blobs.stored([digest]).get(digest))
    size = log.size()
    for entry, _ in checkpoints.follow(Chain(trust.fresh_keys(), [last] if last else []), size):
        try:
            blobs.get_many(entry.blobs.values())
        except LedgerBroken as error:
            raise LedgerBroken(f"Entry {entry.index}: {error}") from None
        replay.add(entry)
    replay.finish()
