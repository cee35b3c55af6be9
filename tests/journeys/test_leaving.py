"""A worker that is asked to stop costs its runs nothing."""

import math

import pytest

from tests.support import acts, services
from tests.support.repositories import write_runner
from workers import engine, leases, leaving
from workers.models import Effect, Node

pytestmark = pytest.mark.sqlite


def test_a_stopping_server_gives_its_workers_attempt_back_unspent(site, job):
    site.env["SAYSO_LEASE_SECONDS"] = "3600"
    run = job("echo begun; sleep 600", limits={"attempts": 1})
    with site.serve() as web:
        services.eventually(lambda: "begun" in Node.objects.get().live)
        web.terminate()
        assert web.wait(60) == 0
    write_runner(run.runner, "echo x >> app.py")
    assert run.run().waits_at == "push"


def test_a_leaving_worker_takes_nothing_new_and_finishes_an_effect(job, monkeypatch):
    monkeypatch.setattr(leaving, "_give_back_at", math.inf)
    run = job("echo x >> app.py").run()
    acts.decide(run.gate.story.gate)
    engine.advance(run.id)
    run.submit()
    with leases.claim(Effect, Effect.objects.get(state="due").pk) as lease:
        assert leases.claimable(Node)
        leaving.begin(0)
        lease.check()
        assert not leases.claimable(Node)
