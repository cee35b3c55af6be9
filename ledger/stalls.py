"""A process that freezes, or whose machine goes, while it holds the write lock would stop every
decision for as long. PostgreSQL is told to end such a session."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

# Well inside the usual lease, since no other worker can renew its own meanwhile.
SECONDS = 10


def limit(**_: Any) -> None:
    """For this process's connections from now on. An operator's command may take its time."""
    connection_created.connect(_limit)


def _limit(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = '{SECONDS}s'")
