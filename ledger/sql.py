"""Hand-written SQL, the same on both databases, for the statements of a gate's moves. The ORM takes
longer to build one of these than the database takes to run it, and so does opening a cursor."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connections

# Each database limits how many a statement may have.
_MOST_VALUES = 10_000
_cursors: WeakKeyDictionary[object, Any] = WeakKeyDictionary()


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    database = connections["default"]
    with database.wrap_database_errors:
        return list(_execute(database, statement, values).fetchall())


def among(statement: str, values: Iterable[object]) -> Iterator[tuple[Any, ...]]:
    """For `IN ({})`, with any number of values. The rows of each value come together."""
    left = iter(dict.fromkeys(values))
    while some := list(islice(left, _MOST_VALUES)):
        yield from rows(statement.format(_places(some)), *some)


def run(statement: str, *values: Any) -> None:
    """A statement that gives no rows."""
    _execute(connections["default"], statement, values)


def _execute(database: Any, statement: str, values: tuple[Any, ...]) -> Any:
    database.close_if_health_check_failed()
    cursor = _cursors.get(database)
    if cursor is None or cursor.connection is not database.connection:
        cursor = _cursors[database] = _open(database)
    adapt = database.ops.adapt_datetimefield_value
    watched = database.make_debug_cursor if database.queries_logged else database.make_cursor
    watched(cursor).execute(statement, [adapt(v) if isinstance(v, datetime) else v for v in values])
    return cursor


def _open(database: Any) -> Any:
    """PostgreSQL takes longer to plan these than to run them. It keeps a statement's plan only if
    it binds the values itself, which the ORM's cursors do not let it do."""
    database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor != "postgresql":
            return database.create_cursor()
        database.connection.prepare_threshold = 2
        return database.Database.Cursor(database.connection)


def _places(values: Collection[object]) -> str:
    return ", ".join(["%s"] * len(values))


def insert(table: str, columns: Mapping[str, Any]) -> None:
    names = ", ".join(f'"{name}"' for name in columns)
    run(f"INSERT INTO {table} ({names}) VALUES ({_places(columns)})", *columns.values())


def update(table: str, pk: int, columns: Mapping[str, Any]) -> None:
    changes = ", ".join(f'"{name}" = %s' for name in columns)
    run(f"UPDATE {table} SET {changes} WHERE id = %s", *columns.values(), pk)
