"""Effects beyond push: a commit to a local branch, and commands that the policy defines."""

import json

import pytest
from django.utils import timezone

from ledger import blobs, gates
from ledger.gates import Requester
from ledger.models import Blob
from sayso.errors import Forbidden
from tests.support import acts
from tests.support.websites import serving
from workers import engine
from workers.models import Effect

EDIT = "echo 'PRICE = 2' > app.py; env"
SHIP = [{"effect": "ship"}]
SECRET = "correct-horse-of-the-deploy"
SURE = {"reason": "Checked", "confirmed": True}


def define(run, **more):
    ship = {"kind": "deploy", "target": "staging", "run": run, "secrets": "DEPLOY_KEY", **more}
    acts.set_policy(json.dumps({"effects": {"ship": ship}}))


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", SECRET)


@pytest.mark.postgres
def test_each_effect_has_its_gate_and_only_the_command_gets_its_secret(job, repository):
    with serving(b"deployed") as address:
        define(f'cat app.py; echo "key $DEPLOY_KEY"; curl -s http://{address}', hosts=address)
        then, unset = [{"commit": {"branch": "try"}}, *SHIP], 'test -z "$DEPLOY_KEY"'
        run = job(EDIT, then=then, setup=unset, checks=[{"run": unset}]).run()
        assert (run.waits_at, list(repository.branches())) == ("commit", ["main"])
        assert (run.approve().waits_at, run.gate.story.terms.risk) == ("deploy", "high")
        assert run.gate.action.params["commit"] == repository.branches()["try"]
        assert run.approve(**SURE).history.run.note == "Committed to try. Ran ship."
    assert run.gate.outcome.detail == "PRICE = 2\nkey [hidden]\ndeployed\nIt exited with 0."
    stored = blobs.get_many(list(Blob.objects.values_list("digest", flat=True)))
    assert not any(SECRET.encode() in content for content in stored.values())


@pytest.mark.sqlite
def test_a_command_is_run_only_as_approved_and_never_twice_on_one_approval(job, monkeypatch):
    define("echo first")
    monkeypatch.delenv("DEPLOY_KEY")
    run = job(EDIT, then=SHIP).run()
    assert "needs DEPLOY_KEY" in run.gate.facts.details["why"]
    monkeypatch.setenv("DEPLOY_KEY", SECRET)
    run.approve()
    define("echo second; false")
    assert run.approve(**SURE).history.gates[-2].story.state == "withdrawn"
    assert run.approve().approve(**SURE).gate.facts.note == "deploy failed"
    acts.decide(gate := run.approve().gate.story.gate, **SURE)
    engine.advance(run.id)
    gates.redeem(gate, run.gate.action, actor=f"run:{run.id}")
    Effect.objects.update(lease_until=timezone.now())
    assert (run.run().gate.facts.note, gates.present(gate).outcome) == ("deploy unknown", "unknown")


def test_a_token_cannot_reach_a_kind_through_a_run_that_it_may_not_ask_for(job):
    define("true")
    run, limited = job(EDIT), Requester("agent:bot", "bot", "user:ana", ["push"])
    source = json.dumps({"title": "T", "goal": "G", "checks": [{"run": "true"}], "then": SHIP})
    with pytest.raises(Forbidden, match="this is a deploy"):
        engine.submit([engine.Submission(run.project, "a.yaml", source)], by=limited)
