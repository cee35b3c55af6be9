"""Checks the whole ledger: entries against the last checkpoint, then blobs, then projections."""

from collections.abc import Callable

from ledger import blobs, checkpoints, log, projections, trust
from sayso.chain import Chain
from sayso.errors import LedgerBroken
from sayso.notes import Checkpoint
from sayso.replay import Replay


def verify(*others: Callable[[], None]) -> Checkpoint:
    """A failure raises the alarm, which stops decisions and redemptions. A success clears it."""
    try:
        _verify_entries()
        for check in (projections.verify, *others):
            check()
    except LedgerBroken as error:
        trust.raise_alarm(error)
        raise
    trust.clear_alarm()
    return checkpoints.sign()


def _verify_entries() -> None:
    last = checkpoints.last()
    chain = Chain(trust.verifier(), [last] if last else [])
    replay = Replay()
    for entry, _ in checkpoints.follow(chain, log.size()):
        try:
            blobs.get_many(entry.blobs.values())
        except LedgerBroken as error:
            raise LedgerBroken(f"Entry {entry.index}: {error}") from None
        replay.add(entry)
    for digest in replay.wants:
        replay.supply(blobs.get_many([digest]))
    replay.finish()
