"""Tells the web process that the log has grown: NOTIFY on PostgreSQL, a named pipe on SQLite.

A wake-up carries nothing. Its listener reads the log from a cursor, so two may safely become one.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from django.db import connection, transaction

from ledger import home, sql

_PIPE = "wake"
_PING_SECONDS = 30


def on_commit() -> None:
    if connection.vendor == "postgresql":
        sql.run("NOTIFY sayso_log")
    else:
        transaction.on_commit(_knock)


def listen() -> Iterator[None]:
    """Yields once as soon as it is listening, and again after every commit that appends."""
    return _listen_to_postgres() if connection.vendor == "postgresql" else _listen_to_pipe()


def _knock() -> None:
    # With no listener there is nobody to wake, and a full pipe holds a wake-up already.
    with suppress(OSError):
        pipe = os.open(home.path(_PIPE), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, b".")
        finally:
            os.close(pipe)


def _listen_to_pipe() -> Iterator[None]:
    with suppress(FileExistsError):
        os.mkfifo(home.path(_PIPE), 0o600)
    # Holding it open for writing too means that a read blocks, and never sees the end.
    with home.path(_PIPE).open("r+b", buffering=0) as pipe:
        while True:
            yield
            pipe.read(4096)


def _listen_to_postgres() -> Iterator[None]:
    import psycopg  # It takes a tenth of a second to load, and SQLite has no use for it.

    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as listener:
        while True:
            # Saying it again after a silence finds out whether the connection has died.
            listener.execute("LISTEN sayso_log")
            yield
            while list(listener.notifies(timeout=_PING_SECONDS, stop_after=1)):
                yield
