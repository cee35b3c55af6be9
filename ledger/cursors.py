"""How far each follower of the log has got. Several processes may follow under one name."""

from collections.abc import Iterator
from contextlib import contextmanager

from ledger import log
from ledger.models import Cursor


def position(name: str, first: int | None = None) -> int:
    """A new follower starts at `first`, or else at the end of the log."""
    if cursor := Cursor.objects.filter(pk=name).first():
        return cursor.next
    start = log.size() if first is None else first
    return Cursor.objects.get_or_create(pk=name, defaults={"next": start})[0].next


def behind(name: str, batch: int, first: int | None = None) -> Iterator[tuple[int, int]]:
    """The ranges of entries that it has yet to see, up to the log's present end."""
    size = log.size()
    while (start := position(name, first)) < size:
        yield start, min(start + batch, size)


@contextmanager
def moving(name: str, start: int, end: int) -> Iterator[bool]:
    """The transaction in which to act on a range. False if another process has done it."""
    with log.writing():
        yield bool(Cursor.objects.filter(pk=name, next=start).update(next=end))
