"""What killing a process cannot show, or shows only by luck."""

import pytest
from celery.signals import worker_init
from django.db import Error, connection, transaction
from django.db.backends.signals import connection_created

from ledger import assessments, halts, log, projections, sql, stalls
from sayso.actions import Action
from tests.support import acts, services
from workers import tasks


def test_a_commit_waits_for_the_disk(site):
    """Without this a decision would survive SIGKILL, but not the loss of power."""
    asked, full = ("SHOW synchronous_commit", "on") if site.postgres else ("PRAGMA synchronous", 2)
    assert sql.rows(asked) == [(full,)]


def test_a_statement_runs_on_a_new_connection_once_the_old_is_closed(site):
    size = log.size()
    connection.close()
    assert log.size() == size


def test_more_values_than_one_statement_can_hold_are_all_looked_up(site):
    gate = acts.ask()
    numbers = [str(number) for number in range(260_000, 0, -1)]
    assert [entry.gate for entry in log.of_gates([str(gate), *numbers])] == [str(gate)]


@pytest.mark.postgres
def test_a_kept_plan_does_not_read_the_whole_log_for_a_rare_type(site):
    with log.writing():
        for _ in range(500):
            log.append("run.ended", "sayso")
    site.sql("ANALYZE")
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname ~ '^(ledger_entry|entry_by)'"""
    with transaction.atomic():
        [(before,)] = sql.rows(read)
        assert [halts.current() for _ in range(20)] == [None] * 20
        assert sql.rows(read)[0][0] - before < 500


@pytest.mark.postgres
def test_the_plans_of_a_gates_statements_are_kept(site):
    for number in range(4):
        acts.ask(Action(kind="send", target=str(number)))
    kept = sql.rows("SELECT statement FROM pg_prepared_statements")
    assert any(statement.startswith("INSERT INTO ledger_entry") for (statement,) in kept)


@pytest.mark.sqlite
@pytest.mark.parametrize("work", [assessments.reassess_open_gates, projections.verify])
def test_reading_many_slow_actions_does_not_look_like_a_stall(site, monkeypatch, work):
    for number in range(3):
        acts.ask(Action(kind="send", target=str(number)))
    read, steps = Action.model_validate_json, []

    def query(execute, *arguments):
        steps.append("query")
        return execute(*arguments)

    monkeypatch.setattr(stalls, "SECONDS", 0)
    monkeypatch.setattr(Action, "model_validate_json", lambda t: steps.append("read") or read(t))
    with log.writing(), connection.execute_wrapper(query):
        work()
    assert steps.count("read") == 3
    assert "read read" not in " ".join(steps)


@pytest.mark.postgres
def test_a_worker_that_freezes_with_the_write_lock_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(stalls, "SECONDS", 1)
    monkeypatch.setattr(connection_created, "receivers", [])
    worker_init.send(None)
    connection.close()
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    with tasks.own_connection(), pytest.raises(Error), log.writing():
        services.eventually(lambda: site.sql(locks) == [(0,)], 20)
