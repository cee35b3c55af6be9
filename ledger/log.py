"""The log itself: one writer at a time, appends in O(log n), and verified reads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.encoding import force_bytes
from pydantic import BaseModel

from ledger import blobs as blob_store
from ledger import models, sql, trust, wake
from sayso import entries
from sayso.entries import Entry
from sayso.errors import LedgerBroken, SaysoError
from sayso.merkle import Frontier, Subtree
from sayso.notes import Signer, Verifier

committed = Signal()
"""Sent with `entries` once they are durable."""

_ADVISORY_LOCK = 0x5A1750
_BATCH = 2000
# The type is written in, since a plan that was kept for any type could read the whole log for one.
_LAST = "(SELECT MAX(idx) FROM ledger_entry WHERE type = '{}')"
# Nearly every move asks for the latest of these, so they come with the head, in one statement.
_IN_FORCE = ("policy.set", "roster.set", "agents.stopped", "agents.resumed", "grant.given")
_HEAD = f"""SELECT idx, leaf, type, hashes, {trust.ROTATIONS} FROM ledger_entry WHERE idx IN (
    (SELECT MAX(idx) FROM ledger_entry), {", ".join(map(_LAST.format, _IN_FORCE))}
) ORDER BY idx"""
# Threads queue here, since SQLite's own wait for a writer sleeps in growing steps.
_writer = threading.Lock()


@dataclass
class _Head:
    """Nobody else can append during a transaction, so it reads this once."""

    size: int
    hash: bytes
    rotations: int
    latest: dict[str, tuple[int, str]]


class _Transaction(threading.local):
    entries: list[Entry] | None = None
    head: _Head | None = None


_current = _Transaction()
_signers: list[Callable[[Verifier], Signer]] = []


def sign_with(signer: Callable[[Verifier], Signer]) -> None:
    """Only the console calls this. In a worker, appending an entry that must be signed fails."""
    _signers.append(signer)


@contextmanager
def writing() -> Iterator[None]:
    """The transaction that every state change runs in. It excludes all other writers, so what is
    read inside it stays true until it commits. A nested use joins the outer one."""
    if _current.entries is not None:
        yield
        return
    appended: list[Entry] = []
    _current.entries = appended
    try:
        with _writer, transaction.atomic(durable=True):
            if connection.vendor == "postgresql":
                sql.rows("SELECT pg_advisory_xact_lock(%s)", _ADVISORY_LOCK)
            yield
            if appended:
                wake.on_commit()
    finally:
        _current.entries = _current.head = None
    if appended:
        committed.send_robust(None, entries=appended)


def append(
    type: str,
    actor: str,
    *,
    gate: str | None = None,
    origin: str | None = None,
    data: BaseModel | Mapping[str, Any] | None = None,
    blobs: Mapping[str, bytes] | None = None,
    time: datetime | None = None,
) -> Entry:
    if _current.entries is None:
        raise RuntimeError("append() must be called inside writing()")
    head = _head()
    index = head.size
    fields = {
        "index": index,
        "prev": head.hash.hex(),
        "time": entries.timestamp(time or timezone.now()),
        "type": type,
        "actor": actor,
        "gate": gate,
        "origin": origin,
        "data": data.model_dump(mode="json") if isinstance(data, BaseModel) else data,
        "blobs": blob_store.put(blobs or {}),
    }
    signed = entries.must_be_signed(type, actor)
    signer = _signers[-1](trust.keys(head.rotations).current) if signed else None
    entry, leaf = entries.encode(fields, signer)
    # Only the subtrees that this leaf completes are read: one for each trailing 1 of its index.
    levels = range((~index & (index + 1)).bit_length() - 1)
    further = read_hashes([Subtree(level, index - (1 << level)) for level in reversed(levels[1:])])
    hashes = b"".join(Frontier(index, [*further, head.hash]).append(leaf))
    row = {"idx": index, "leaf": leaf.decode(), "hashes": hashes, "type": type, "time": entry.time}
    sql.insert("ledger_entry", row | {"actor": actor, "gate": gate or "", "origin": origin or ""})
    _current.entries.append(entry)
    head.size, head.hash, head.latest[type] = index + 1, hashes[:32], (index, leaf.decode())
    head.rotations += type == "key.rotated"
    return entry


def _head() -> _Head:
    if _current.head is None:
        rows = sql.rows(_HEAD)
        index, _, _, hashes, rotations = rows[-1] if rows else (-1, "", "", b"", 0)
        latest = {type: (index, leaf) for index, leaf, type, *_ in rows}
        _current.head = _Head(index + 1, bytes(hashes[:32]), rotations, latest)
    return _current.head


def read_hashes(subtrees: Sequence[Subtree]) -> list[bytes]:
    statement = "SELECT idx, hashes FROM ledger_entry WHERE idx IN ({})"
    rows = dict(sql.among(statement, (subtree.last for subtree in subtrees)))
    for _, last in subtrees:
        if last not in rows:
            raise LedgerBroken(f"Entry {last} is missing.")
    return [bytes(rows[last][32 * level : 32 * level + 32]) for level, last in subtrees]


def size() -> int:
    return int(sql.rows("SELECT COALESCE(MAX(idx), -1) + 1 FROM ledger_entry")[0][0])


def read(rows: QuerySet[models.Entry]) -> list[Entry]:
    """These rows' entries, with their places and signatures checked."""
    return _checked(rows.values_list("index", "leaf"))


def of_gates(gates: Sequence[str]) -> list[Entry]:
    statement = "SELECT idx, leaf FROM ledger_entry WHERE gate IN ({}) ORDER BY gate, idx"
    return _checked(sql.among(statement, gates))


def latest(*types: str) -> Entry | None:
    if _current.entries is not None and {*types} <= {*_IN_FORCE}:
        rows = [row for type in types if (row := _head().latest.get(type))]
    else:
        where = f"idx IN ({', '.join(map(_LAST.format, types))})"
        rows = sql.rows(f"SELECT idx, leaf FROM ledger_entry WHERE {where}")
    for entry in _checked(sorted(rows)[-1:]):
        if entry.type not in types:
            raise LedgerBroken(f"Entry {entry.index} is filed under a type that is not its own.")
        return entry
    return None


def of_type(*types: str) -> list[Entry]:
    return read(models.Entry.objects.filter(type__in=types).order_by("index"))


def since(type: str, moment: datetime) -> list[Entry]:
    if latest(type) is None:
        return []
    where = "type = %s AND time > %s ORDER BY idx"
    return _checked(sql.rows(f"SELECT idx, leaf FROM ledger_entry WHERE {where}", type, moment))


def _checked(rows: Iterable[tuple[Any, ...]]) -> list[Entry]:
    return [trust.decode(force_bytes(leaf), index) for index, leaf in rows]


def scan(start: int, end: int) -> Iterator[models.Entry]:
    """The rows in [start, end), in order and in batches. Unverified."""
    for first in range(start, end, _BATCH):
        rows = models.Entry.objects.filter(index__gte=first, index__lt=min(first + _BATCH, end))
        yield from rows.order_by("index")


def check_key() -> None:
    """That the pinned key is the one that started this ledger."""
    try:
        [first] = read(models.Entry.objects.filter(index=0))
        if first.type == "log.created":
            return
    except (LedgerBroken, ValueError):
        pass
    raise SaysoError(
        "Entry 0 is missing, altered, or not signed by the pinned key. "
        "Check that SAYSO_HOME and SAYSO_VERIFIER_KEY belong to this database."
    )
