"""What every process checks about the database before it does anything else."""

from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from ledger import home
from sayso.errors import SaysoError

RESTORING = "restoring"
"""A file that is in the home from the start of a restore until its authority has been voided."""


def connect() -> None:
    home.create()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        cause = str(error).strip().splitlines()[0]
        raise SaysoError(f"The database cannot be reached: {cause}") from None


def needs_migrating() -> bool:
    if home.read(RESTORING) is not None:
        raise SaysoError(
            f"A restore into {home.path()} has not finished. If it was cut off, "
            "delete that home and its database, and restore again."
        )
    executor = MigrationExecutor(connection)
    loader = executor.loader
    known = loader.disk_migrations
    if any(
        key[0] in ("ledger", "workers") and key not in known for key in loader.applied_migrations
    ):
        raise SaysoError("The database was written by a newer Sayso. Upgrade this one.")
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))
