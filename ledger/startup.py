"""What every process checks about the database before it does anything else."""

from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from ledger import home
from sayso.errors import SaysoError


def connect() -> None:
    home.create()
    try:
        connection.ensure_connection()
    except OperationalError as error:
        cause = str(error).strip().splitlines()[0]
        raise SaysoError(f"The database cannot be reached: {cause}") from None


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    known = loader.disk_migrations
    if any(
        key[0] in ("ledger", "workers") and key not in known for key in loader.applied_migrations
    ):
        raise SaysoError("The database was written by a newer Sayso. Upgrade this one.")
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))
