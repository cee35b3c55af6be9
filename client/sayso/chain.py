"""Checks entries in order against signed checkpoints, online and offline alike."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Protocol, TypeVar

from sayso import decoding
from sayso.entries import Entry
from sayso.errors import LedgerBroken
from sayso.keyring import Keyring
from sayso.merkle import Frontier
from sayso.notes import Checkpoint


class HasLeaf(Protocol):
    @property
    def leaf(self) -> str: ...


Row = TypeVar("Row", bound=HasLeaf)


class Chain:
    """Memory stays O(log n)."""

    def __init__(
        self,
        keys: Keyring,
        checkpoints: Iterable[Checkpoint],
        tree: Frontier | None = None,
        prev: str = "",
    ) -> None:
        self.tree = tree or Frontier()
        self._keys = keys
        self._prev = prev
        self._ahead = sorted(checkpoints, key=lambda checkpoint: -checkpoint.size)
        self._meet_checkpoints()

    def follow(self, rows: Iterable[Row], size: int) -> Iterator[tuple[Row, Entry, list[bytes]]]:
        """Every remaining row, in order, with its entry and the subtree hashes that it completes.
        `size` is how far they are expected to go."""
        rows, ahead = tee(rows)
        leaves = (row.leaf.encode() for row in ahead)
        for entry in decoding.decode(self._keys, leaves, self.tree.size, size):
            row = next(rows)
            yield row, entry, self._add(row.leaf.encode(), entry)
        self._finish()

    def _add(self, leaf: bytes, entry: Entry) -> list[bytes]:
        index = self.tree.size
        if entry.prev != self._prev:
            raise LedgerBroken(
                f"Entry {max(index - 1, 0)} was altered: it is not the one that entry {index} "
                "was written after."
            )
        hashes = self.tree.append(leaf)
        self._prev = hashes[0].hex()
        self._meet_checkpoints()
        return hashes

    def _finish(self) -> None:
        if self._ahead:
            raise LedgerBroken(
                f"Entry {self.tree.size} is missing: a signed checkpoint covers "
                f"{self._ahead[0].size} entries."
            )

    def _meet_checkpoints(self) -> None:
        while self._ahead and self._ahead[-1].size == self.tree.size:
            if self._ahead.pop().root != self.tree.root():
                raise LedgerBroken(
                    f"Entry {self.tree.size - 1}, or the history up to it, was altered: the root "
                    "hash differs from the signed checkpoint's."
                )
