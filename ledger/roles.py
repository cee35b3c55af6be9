"""PostgreSQL's three roles: the owner migrates, the web records decisions, the worker cannot."""

from collections.abc import Collection

from django.apps import apps
from django.conf import settings
from django.db import connection

from ledger.models import AppendOnly, Blob


def schema() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT quote_ident(current_schema())")
        return str(cursor.fetchone()[0])


def grant(tables: Collection[str]) -> None:
    """Give each of the two roles that exists exactly its privileges on Sayso's tables."""
    web, worker = {"django_migrations": "SELECT"}, {"django_migrations": "SELECT"}
    for model in apps.get_models(include_auto_created=True):
        if (table := model._meta.db_table) in tables:
            web[table] = "SELECT, INSERT" + (
                "" if issubclass(model, AppendOnly) else ", UPDATE, DELETE"
            )
            web[table] += ", DELETE" * (table == Blob._meta.db_table)
            worker[table] = getattr(model, "worker_may", "")
    with connection.cursor() as cursor:
        for name, privileges in (
            (settings.SAYSO_WEB_ROLE, web),
            (settings.SAYSO_WORKER_ROLE, worker),
        ):
            cursor.execute(
                "SELECT quote_ident(rolname) FROM pg_roles "
                "WHERE rolname = %s AND rolname <> current_user",
                [name],
            )
            for (role,) in cursor.fetchall():
                cursor.execute(f"REVOKE ALL ON {', '.join(privileges)} FROM {role}")
                for table, allowed in privileges.items():
                    if allowed:
                        cursor.execute(f"GRANT {allowed} ON {table} TO {role}")


def may_record_decisions() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT has_table_privilege('ledger_decision', 'INSERT')")
        return bool(cursor.fetchone()[0])
