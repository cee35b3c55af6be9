import sqlite3

import psycopg
import pytest

from ledger import guards, log
from tests.support.acts import ask, decide, redeem

GUARDED = {
    "ledger_entry": "actor",
    "ledger_blob": "digest",
    "ledger_decision": "actor",
    "ledger_redemption": "entry_id",
    "workers_contract": "digest",
    "workers_verdict": "number",
}
REFUSED = (sqlite3.DatabaseError, psycopg.Error)


def test_even_the_owner_cannot_change_the_record(site, job):
    run = job("echo x > app.py").run()
    run.approve()
    for table, column in GUARDED.items():
        [(count,)] = site.sql(f"SELECT count(*) FROM {table}")
        assert count
        wipe = f"TRUNCATE {table} CASCADE"
        replace = f"REPLACE INTO {table} SELECT * FROM {table}"
        update = f"UPDATE {table} SET {column} = {column}"
        for statement in (update, f"DELETE FROM {table}", wipe if site.postgres else replace):
            with pytest.raises(REFUSED, match="append-only"):
                site.sql(statement)
        assert site.sql(f"SELECT count(*) FROM {table}") == [(count,)]


def test_the_log_has_no_gaps(site):
    columns = "leaf, hashes, type, time, actor, gate, origin"
    with pytest.raises(REFUSED, match="append-only"):
        site.sql(
            f"INSERT INTO ledger_entry (idx, {columns}) "
            f"SELECT {log.size() + 1}, {columns} FROM ledger_entry WHERE idx = 0"
        )


def test_a_missing_guard_stops_the_server_until_migrate_puts_it_back(site):
    off = "ALTER TABLE ledger_entry DISABLE TRIGGER ledger_entry_append_only"
    site.sql(off if site.postgres else "DROP TRIGGER ledger_entry_no_delete")
    for command in (["serve", "--port", "0"], ["ledger", "verify"]):
        assert "Run `sayso migrate`" in site.sayso(*command, ok=False).stderr
    site.migrate()
    guards.check()


@pytest.mark.postgres
def test_a_hollowed_out_guard_is_noticed(site):
    site.sql(
        "CREATE OR REPLACE FUNCTION sayso_refuse() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN RETURN NULL; END'"
    )
    assert "sayso_refuse is missing or changed" in site.sayso("serve", ok=False).stderr


@pytest.mark.postgres
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO ledger_decision SELECT * FROM ledger_decision",
        *(
            "INSERT INTO ledger_entry (idx, leaf, hashes, type, time, actor, gate, origin) "
            f"SELECT max(idx) + 1, '', '', '{type}', now(), '', '1', '' FROM ledger_entry"
            for type in ("gate.decided", "policy.set", "user.added", "token.issued")
        ),
        *(
            template.format(table)
            for table in (
                "ledger_user",
                "django_session",
                "ledger_link",
                "ledger_token",
                "ledger_agent",
            )
            for template in ("SELECT * FROM {}", "DELETE FROM {}", "INSERT INTO {} DEFAULT VALUES")
        ),
        "DELETE FROM ledger_alarm",
        "UPDATE ledger_user SET role = 'admin'",
        "UPDATE workers_project SET runner = '/bin/sh'",
        "ALTER TABLE ledger_entry DISABLE TRIGGER ALL",
    ],
)
def test_what_the_workers_role_cannot_do(site, statement):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.sql(statement, role="sayso_worker")


@pytest.mark.postgres
def test_the_webs_role_records_decisions_but_cannot_lift_a_guard(site):
    decide(gate := ask())
    redeem(gate)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.sql("DROP TRIGGER ledger_entry_append_only ON ledger_entry", role="sayso_web")


@pytest.mark.postgres
def test_a_worker_refuses_a_role_that_could_decide(site):
    assert "Connect as sayso_worker" in site.sayso("worker", ok=False).stderr


@pytest.mark.postgres
def test_only_the_owner_migrates(empty_site):
    assert "as the database's owner" in empty_site.sayso("ledger", "key", ok=False).stderr
