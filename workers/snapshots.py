"""Reads that agree with each other, and hold up no writer."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from ledger import sql


@contextmanager
def reading() -> Iterator[None]:
    """Nothing may be written inside it. Within another transaction, it joins that one."""
    connection.ensure_connection()
    if connection.in_atomic_block or not connection.get_autocommit():
        yield
        return
    # Django's own transactions begin, on SQLite, by taking the write lock.
    connection.set_autocommit(False)
    try:
        if connection.vendor == "postgresql":
            sql.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        else:
            sql.run("BEGIN DEFERRED")
        yield
    finally:
        connection.rollback()
        connection.set_autocommit(True)
