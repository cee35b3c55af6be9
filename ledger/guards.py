"""The triggers that keep tables append-only. They are put back after every migration, because
SQLite drops a table's triggers when Django rebuilds it, and checked at every start."""

from typing import Any, NamedTuple

from django.apps import apps
from django.db import connection, transaction

from ledger import roles
from ledger.models import AppendOnly, Blob, Entry
from sayso.entries import SIGNED_TYPES
from sayso.errors import SaysoError

_NOT_NEXT = "NEW.idx <> COALESCE((SELECT MAX(idx) FROM ledger_entry), -1) + 1"
_UNREDACTED = (
    "NOT EXISTS (SELECT 1 FROM ledger_entry "
    "WHERE origin = 'blob:' || OLD.digest AND type = 'blob.redacted')"
)
_FUNCTIONS = {
    "sayso_refuse": "BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END",
    "sayso_redact": f"""BEGIN
        IF {_UNREDACTED} THEN RAISE EXCEPTION 'ledger_blob is append-only'; END IF;
        RETURN OLD;
    END""",
    "sayso_admit": f"""BEGIN
        IF {_NOT_NEXT} THEN RAISE EXCEPTION 'ledger_entry is append-only, without gaps'; END IF;
        IF NEW.type IN ({", ".join(f"'{name}'" for name in sorted(SIGNED_TYPES))})
            AND NOT has_table_privilege('ledger_decision', 'INSERT')
        THEN RAISE insufficient_privilege USING MESSAGE = 'permission denied for ' || NEW.type;
        END IF;
        RETURN NEW;
    END""",
}


class _Trigger(NamedTuple):
    table: str
    sql: str


def install(**_: Any) -> None:
    tables = connection.introspection.table_names()
    with transaction.atomic(), connection.cursor() as cursor:
        postgres = connection.vendor == "postgresql"
        for name, body in _FUNCTIONS.items() if postgres else ():
            # A fixed search path, so that a caller's temporary table cannot stand in for ours.
            cursor.execute(
                f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
                f"SET search_path = {roles.schema()}, pg_temp AS $${body}$$"
            )
        for name, (table, sql) in _triggers().items():
            if table in tables:
                cursor.execute(f"DROP TRIGGER IF EXISTS {name}" + (f" ON {table}" * postgres))
                cursor.execute(sql)
                if postgres:
                    cursor.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")
        if postgres:
            roles.grant(tables)


def check() -> None:
    wanted = {name: trigger.sql for name, trigger in _triggers().items()}
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            wanted |= _FUNCTIONS
            cursor.execute(
                "SELECT tgname, pg_get_triggerdef(oid, true) FROM pg_trigger WHERE tgenabled = 'A' "
                "AND pg_table_is_visible(tgrelid) UNION ALL SELECT proname, prosrc FROM pg_proc "
                "WHERE proname LIKE 'sayso%' AND pg_function_is_visible(oid)"
            )
        else:
            cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        found = dict(cursor.fetchall())
    if broken := [name for name, sql in wanted.items() if found.get(name) != sql]:
        raise SaysoError(
            f"The database guard {broken[0]} is missing or changed. "
            "Run `sayso migrate` to put it back, then `sayso ledger verify`."
        )


def _triggers() -> dict[str, _Trigger]:
    clauses = _postgres_clauses if connection.vendor == "postgresql" else _sqlite_clauses
    return {
        (name := f"{model._meta.db_table}_{suffix}"): _Trigger(
            model._meta.db_table, f"CREATE TRIGGER {name} {clause}"
        )
        for model in apps.get_models()
        if issubclass(model, AppendOnly)
        for suffix, clause in clauses(model).items()
    }


def _postgres_clauses(model: type[AppendOnly]) -> dict[str, str]:
    """Spelt as pg_get_triggerdef spells them, so that `check` can compare."""
    table = model._meta.db_table
    clauses = {
        "append_only": f"BEFORE {'DELETE OR ' * (model is not Blob)}UPDATE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION sayso_refuse()"
    }
    if model is Entry:
        clauses["admit"] = f"BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION sayso_admit()"
    if model is Blob:
        clauses["redact"] = f"BEFORE DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION sayso_redact()"
    return clauses


def _sqlite_clauses(model: type[AppendOnly]) -> dict[str, str]:
    table = model._meta.db_table
    refuse = f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    # REPLACE deletes the row that it collides with, on any unique key, and fires no DELETE trigger.
    keys = ["rowid", *(field.column for field in model._meta.fields if field.unique)]
    collides = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {k} = NEW.{k})" for k in keys)
    if model is Entry:
        collides += f" OR {_NOT_NEXT}"
    unless_redacted = f"WHEN {_UNREDACTED} " * (model is Blob)
    return {
        "no_update": f"BEFORE UPDATE ON {table} {refuse}",
        "no_delete": f"BEFORE DELETE ON {table} {unless_redacted}{refuse}",
        "no_replace": f"BEFORE INSERT ON {table} WHEN {collides} {refuse}",
    }
