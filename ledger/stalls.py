"""A process that freezes, or whose machine goes, while it holds the write lock would stop every
decision for as long. PostgreSQL is told to end such a session."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from ledger import sql

Item = TypeVar("Item")
# Well inside the usual lease, since no other worker can renew its own meanwhile.
SECONDS = 10


def limit(**_: Any) -> None:
    """For this process's connections from now on. An operator's command may take its time."""
    connection_created.connect(_limit)


def working_through(items: Iterable[Item]) -> Iterator[Item]:
    """For a loop that may compute for long without a query, which would look like a stall. An agent
    chooses the size of its actions, and the largest take half a second each to read."""
    heard = time.monotonic()
    for item in items:
        if time.monotonic() - heard >= SECONDS / 10:
            sql.rows("SELECT 1")
            heard = time.monotonic()
        yield item


def _limit(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = '{SECONDS}s'")
