"""Checks the whole ledger: entries against the last checkpoint, then blobs, then projections."""

from collections.abc import Callable

from ledger import blobs, checkpoints, log, projections, trust
from sayso.chain import Chain
from sayso.errors import LedgerBroken
from sayso.notes import Checkpoint


def verify(*others: Callable[[], None]) -> Checkpoint:
    """A failure raises the alarm, which stops decisions and redemptions. A success clears it."""
    try:
        _verify_entries()
        for check in (projections.verify, *others):
            check()
    except LedgerBroken as error:
        trust.set_alarm(str(error))
        raise
    trust.set_alarm(None)
    return checkpoints.sign()


def _verify_entries() -> None:
    last = checkpoints.last()
    chain = Chain(trust.verifier(), [last] if last else [])
    for entry in checkpoints.follow(chain, log.size()):
        if entry.blobs:
            try:
                blobs.get_many(entry.blobs.values())
            except LedgerBroken as error:
                raise LedgerBroken(f"Entry {entry.index}: {error}") from None
