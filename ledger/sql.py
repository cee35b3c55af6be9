"""Hand-written SQL, the same on both databases, for the statements of a gate's moves. The ORM takes
longer to build one of these than the database takes to run it."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from django.db import connections


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    connection = connections["default"]
    adapt = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        cursor.execute(statement, [adapt(v) if isinstance(v, datetime) else v for v in values])
        return list(cursor.fetchall()) if cursor.description else []


def places(values: Collection[object]) -> str:
    """For `IN (…)`, which cannot be empty."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def insert(table: str, columns: Mapping[str, Any]) -> None:
    names = ", ".join(f'"{name}"' for name in columns)
    rows(f"INSERT INTO {table} ({names}) VALUES ({places(columns)})", *columns.values())


def update(table: str, pk: int, columns: Mapping[str, Any]) -> None:
    changes = ", ".join(f'"{name}" = %s' for name in columns)
    rows(f"UPDATE {table} SET {changes} WHERE id = %s", *columns.values(), pk)
