"""A ledger's keys over time. Each hands over to the next in an entry that both have signed, so
whoever has pinned any one of them can work out the rest."""

from bisect import bisect_left
from collections.abc import Sequence

from sayso import canonical, entries
from sayso.entries import Entry
from sayso.errors import BadInput, LedgerBroken
from sayso.notes import Checkpoint, Verifier


def acceptance(old: Verifier, index: int, prev: str) -> bytes:
    """What the new key signs."""
    return b"sayso key\n" + canonical.dumps({"old": str(old), "index": index, "prev": prev})


class Keyring:
    def __init__(self, pinned: Verifier, rotations: Sequence[str] = ()) -> None:
        """`rotations` are the leaves of the `key.rotated` entries, in order."""
        self.rotations = list(rotations)
        self.keys: list[Verifier] = []
        self.handovers: list[int] = []
        for leaf in rotations:
            self._rotate(leaf)
        self.keys = self.keys or [pinned]
        if str(pinned) not in map(str, self.keys):
            raise LedgerBroken(f"The ledger's keys are not signed by the key of {pinned.name}.")
        self._pinned = [*map(str, self.keys)].index(str(pinned))

    def _rotate(self, leaf: str) -> None:
        try:
            fields = canonical.loads(leaf)
            old, new = (Verifier.parse(fields["data"][name]) for name in ("old", "key"))
            entry = entries.decode(leaf.encode(), fields["index"], old)
            self.keys = self.keys or [old]
            if not (
                entry.type == "key.rotated"
                and (str(old), new.name) == (str(self.current), old.name)
                and entry.index > max(self.handovers, default=0)
                and new.signed(acceptance(old, entry.index, entry.prev), entry.data["accepted"])
            ):
                raise ValueError(entry.type)
        except (ValueError, KeyError, TypeError, AttributeError, BadInput):
            raise LedgerBroken("A change of the ledger's key is not signed by both keys.") from None
        self.keys.append(new)
        self.handovers.append(entry.index)

    @property
    def current(self) -> Verifier:
        return self.keys[-1]

    def at(self, index: int) -> Verifier:
        """The key that signs the entry at `index`, and a checkpoint of that size."""
        return self.keys[bisect_left(self.handovers, index)]

    def decode(self, leaf: bytes, index: int) -> Entry:
        entry = entries.decode(leaf, index, self.at(index))
        listed = dict(zip(self.handovers, self.rotations, strict=True)).get(index)
        if (entry.type == "key.rotated" or listed) and listed != leaf.decode():
            raise LedgerBroken(f"Entry {index} differs from the ledger's list of key changes.")
        return entry

    def open(self, note: str, *, remembered: bool = False) -> Checkpoint:
        """A key from before the pinned one may have been stolen, so its word is good only for a
        checkpoint that the verifier `remembered` for itself."""
        size = Checkpoint.size_in(note)
        if not remembered and bisect_left(self.handovers, size) < self._pinned:
            raise LedgerBroken("The checkpoint is older than this key. Use the key of its time.")
        return Checkpoint.open(note, self.at(size))
