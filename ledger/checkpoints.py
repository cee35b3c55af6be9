"""Signs the tree head, but only one that extends the last, which is kept outside the database."""

from collections.abc import Iterator

from django.utils.encoding import force_bytes

from ledger import home, log, signing, trust
from sayso.chain import Chain
from sayso.entries import Entry
from sayso.errors import LedgerBroken
from sayso.keyring import Keyring
from sayso.merkle import Frontier, Subtree
from sayso.notes import Checkpoint


def last() -> Checkpoint | None:
    note = home.read(trust.CHECKPOINT)
    try:
        return None if note is None else trust.keys().open(note, remembered=True)
    except LedgerBroken:
        # Another process may have changed the key.
        return trust.fresh_keys().open(note or "", remembered=True)


def sign() -> Checkpoint:
    """Verify the entries since the last checkpoint, and cover them. O(new entries + log n)."""
    with home.locked(trust.CHECKPOINT):
        try:
            checkpoint = extend(before := last())
        except LedgerBroken as error:
            trust.raise_alarm(error)
            raise
        if checkpoint != before:
            home.write(home.path(trust.CHECKPOINT), checkpoint.note)
        return checkpoint


def extend(before: Checkpoint | None) -> Checkpoint:
    """One that covers the log as this connection sees it."""
    # No change of key can fall between reading the size and signing, or its old key would be gone.
    with home.locked(signing.KEY):
        size, keys = log.size(), trust.fresh_keys()
        chain = _resume(before, keys)
        for _ in follow(chain, size):
            pass
        if before and before.size == size:
            return before
        return Checkpoint.sign(size, chain.tree.root(), signing.signer(keys.current))


def follow(chain: Chain, size: int) -> Iterator[tuple[Entry, str]]:
    """Feed the stored rows to a chain. A worker can insert rows, so a row's hashes and columns
    are believed only once they have been worked out again from its leaf."""
    for row, entry, hashes in chain.follow(log.scan(chain.tree.size, size), size):
        stored = (row.index, row.type, row.time, row.actor, row.gate or None, row.origin or None)
        told = (entry.index, entry.type, entry.time, entry.actor, entry.gate, entry.origin)
        if stored != told or force_bytes(row.hashes) != b"".join(hashes):
            raise LedgerBroken(f"Entry {entry.index} was altered: it does not match its own row.")
        yield entry, row.leaf


def _resume(before: Checkpoint | None, keys: Keyring) -> Chain:
    if before is None:
        return Chain(keys, [])
    tree = Frontier.load(before.size, log.read_hashes)
    [prev] = log.read_hashes([Subtree(0, before.size - 1)])
    return Chain(keys, [before], tree, prev.hex())
