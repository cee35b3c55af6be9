import pytest

from ledger import audit
from sayso.errors import LedgerBroken
from workers import projections

ONCE = {"attempts": 1}


def test_an_escalation_approved_by_sql_buys_nothing(job, site):
    run = job("true").run()
    site.sql("UPDATE ledger_gate SET state = 'approved'")
    assert len(run.run().verdicts) == 1
    site.sql("UPDATE ledger_gate SET state = 'pending'")


@pytest.mark.parametrize(
    ("table", "statement", "message"),
    [
        ("workers_verdict", "UPDATE workers_verdict SET passed = true", "the verdict in entry"),
        ("workers_contract", "DELETE FROM workers_contract", "the contract of run 1"),
        ("workers_attempt", "UPDATE workers_attempt SET state = 'passed'", "attempt 1 has state"),
        ("workers_run", "UPDATE workers_run SET state = 'done'", "Run 1 is done"),
        ("workers_run", "UPDATE workers_run SET base = 'x'", "Run 1 has base"),
        ("workers_node", "UPDATE workers_node SET limits = '{}'", "node main has limits"),
        ("workers_edge", "INSERT INTO workers_edge VALUES (1, 1, 1)", "an edge of run 1"),
        ("workers_project", "UPDATE workers_project SET runner = 'x'", "the project shop"),
    ],
)
def test_a_runs_rows_are_checked_against_its_entries(job, site, table, statement, message):
    job("true", limits=ONCE).run()
    site.tamper(table, statement)
    with pytest.raises(LedgerBroken, match=message):
        audit.verify(projections.verify)
