import pytest

from ledger import log
from tests.support import services
from tests.support.crashes import die_in, expire
from workers import (
    broker,
    changes,
    checks,
    engine,
    grading,
    jobs,
    leases,
    loop,
    scratch,
    sweep,
    tasks,
    workshop,
)
from workers.leases import LeaseLost
from workers.models import Node

EDIT = "echo 'PRICE = 2' > app.py"


def test_a_held_job_cannot_be_claimed_again(job):
    job(EDIT)
    with leases.claim(Node, 1) as first, leases.claim(Node, 1) as second:
        assert (first.job.fence, second) == (1, None)


def test_a_worker_that_outslept_its_lease_records_nothing(job):
    run = job(EDIT)
    with leases.claim(Node, 1) as stale, scratch.directory("stale") as root:
        expire()
        with leases.claim(Node, 1) as fresh:
            size = log.size()
            with pytest.raises(LeaseLost):
                loop.work(stale, root)
            assert (fresh.job.fence, log.size(), run.verdicts) == (2, size, [])


def test_a_lease_is_renewed_while_the_work_goes_on(job, settings):
    settings.SAYSO_LEASE_SECONDS = 1
    job(EDIT)
    with leases.claim(Node, 1) as lease:
        first = lease.job.lease_until
        services.eventually(lambda: Node.objects.get().lease_until > first)
        assert Node.objects.get().used["time"] > 0


def test_repeated_messages_repeat_nothing(job):
    run = job(EDIT).run()
    size = log.size()
    for _ in range(3):
        engine.advance(run.id), jobs.do("node", 1), jobs.do("effect", 1)
    assert (log.size(), run.waits_at) == (size, "push")


def test_an_interrupted_maker_spends_its_attempt(job, monkeypatch):
    run = job(EDIT)
    die_in(monkeypatch, changes, "collect")
    assert run.run().verdicts == ["0 fail", "0 pass, 1 pass, 2 pass"]
    assert "worker stopped" in run.evidence(0)


def test_interrupted_checks_are_finished_from_the_ledger_on_another_host(job, site, monkeypatch):
    run = job(EDIT)
    die_in(monkeypatch, grading, "grade")
    scratch.remove(site.home / "mirrors")
    assert run.run().verdicts == ["0 pass, 1 pass, 2 pass"]
    assert run.approve().state == "done"


def test_a_job_that_kills_every_worker_still_stops(job, monkeypatch):
    run = job(EDIT, limits={"time": "20s"})
    for _ in range(3):
        die_in(monkeypatch, workshop, "take")
    assert (run.run().waits_at, run.gate.facts.note) == ("escalation", "out of time")


def test_a_fault_in_sayso_itself_becomes_an_escalation(job, monkeypatch):
    monkeypatch.setattr(checks, "measure", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in job(EDIT).run().gate.facts.details["why"]


def test_the_sweep_removes_only_what_no_process_holds(job, site):
    job(EDIT)
    (site.home / "scratch/node-1-0/workspace").mkdir(parents=True)
    with leases.claim(Node, 1) as lease, scratch.directory(leases.name(lease.job)) as root:
        sweep.sweep()
        assert scratch.existing() == [root]


def test_one_message_takes_all_that_is_due_and_sends_no_more(job, monkeypatch):
    run, sent = job(EDIT).submit(), []
    monkeypatch.setattr(broker, "send", lambda *message: sent.append(message))
    tasks.work("node")
    assert (run.verdicts, sent) == (["0 pass, 1 pass, 2 pass"], [])
    tasks.dispatch()
    assert sent == [("work", "effect")] * 2
