"""The RFC 6962 Merkle tree, as pure functions over stored subtree hashes."""

from collections.abc import Callable, Sequence
from functools import reduce
from hashlib import sha256
from typing import NamedTuple, Self


class Subtree(NamedTuple):
    """The perfect subtree of 2**level leaves whose rightmost leaf has the index `last`."""

    level: int
    last: int


Reader = Callable[[Sequence[Subtree]], list[bytes]]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def cover(start: int, end: int) -> list[Subtree]:
    """The perfect subtrees that tile leaves [start, end), largest first. O(log n) of them."""
    subtrees = []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        subtrees.append(Subtree(level, start - 1))
    return subtrees


def fold(hashes: Sequence[bytes]) -> bytes:
    """The root over the hashes of a cover."""
    if not hashes:
        return sha256().digest()
    return reduce(lambda right, left: node_hash(left, right), reversed(hashes))


class Frontier:
    """A growing tree in O(log n) memory: only the hashes of its cover."""

    def __init__(self, size: int = 0, hashes: Sequence[bytes] = ()) -> None:
        self.size = size
        self._hashes = list(hashes)

    @classmethod
    def load(cls, size: int, read: Reader) -> Self:
        return cls(size, read(cover(0, size)))

    def append(self, leaf: bytes) -> list[bytes]:
        """Add a leaf. Returns the hashes of the subtrees that it completes, from level 0 up."""
        completed = [leaf_hash(leaf)]
        carry = self.size
        while carry & 1:
            completed.append(node_hash(self._hashes.pop(), completed[-1]))
            carry >>= 1
        self._hashes.append(completed[-1])
        self.size += 1
        return completed

    def root(self) -> bytes:
        return fold(self._hashes)


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    """The leaf ranges beside the path from a leaf to the root, nearest first."""
    ranges, start, end = [], 0, size
    while end - start > 1:
        split = start + (1 << ((end - start - 1).bit_length() - 1))
        if index < split:
            ranges.append((split, end))
            end = split
        else:
            ranges.append((start, split))
            start = split
    return ranges[::-1]


def _hashes(ranges: Sequence[tuple[int, int]], read: Reader) -> list[bytes]:
    """One read, of O(log n) hashes."""
    covers = [cover(start, end) for start, end in ranges]
    hashes = iter(read([subtree for subtrees in covers for subtree in subtrees]))
    return [fold([next(hashes) for _ in subtrees]) for subtrees in covers]


def prove_inclusion(index: int, size: int, read: Reader) -> list[bytes]:
    """The audit path of one leaf."""
    return _hashes(_siblings(index, size), read)


def check_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    siblings = _siblings(index, size)
    if not 0 <= index < size or len(proof) != len(siblings):
        return False
    current = leaf_hash(leaf)
    for (start, _), sibling in zip(siblings, proof, strict=True):
        current = node_hash(current, sibling) if start > index else node_hash(sibling, current)
    return current == root


def _witnesses(old: int, new: int) -> list[tuple[int, int]]:
    """The largest subtree that ends the old tree, then the ranges beside its path in the new."""
    start = old - (old & -old)
    beside = [(a, b) for a, b in _siblings(old - 1, new) if not start <= a < b <= old]
    return [(start, old), *beside]


def prove_consistency(old: int, new: int, read: Reader) -> list[bytes]:
    """That the tree of `new` leaves extends the tree of `old`. The old root itself is left out."""
    if not 0 < old < new:
        return []
    return _hashes([span for span in _witnesses(old, new) if span != (0, old)], read)


def check_consistency(
    old: int, new: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> bool:
    if not 0 < old < new:
        return not proof and old <= new and old_root == (new_root if old else fold([]))
    first, *beside = _witnesses(old, new)
    hashes = [old_root] * (first == (0, old)) + list(proof)
    if len(hashes) != 1 + len(beside):
        return False
    before = after = hashes[0]
    for (start, _), sibling in zip(beside, hashes[1:], strict=True):
        if start < old:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
        else:
            after = node_hash(after, sibling)
    return (before, after) == (old_root, new_root)
