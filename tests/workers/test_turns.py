"""A host's agent, played by the test, takes turns through the real API with real git."""

import base64
import json
from hashlib import sha512

import pytest
from django.test import Client

from ledger import audit, halts, log, people
from ledger.models import Blob
from sayso import clones
from sayso.errors import LedgerBroken
from tests.support import acts, graphs
from tests.support.crashes import die_in
from tests.support.graphs import writer
from workers import grading, making, projections, stops
from workers.models import Turn

CHECKS = [{"run": "grep 2 app.py"}]
KEY = "ghp_" + sha512(b"made up").hexdigest()[:36]


class Host:
    def __init__(self, token, repository):
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        self.repository = repository

    def get(self, path=""):
        return self.client.get(f"/api/v1/turns{path}")

    def post(self, path="", **body):
        return self.client.post(f"/api/v1/turns{path}", json.dumps(body), "application/json")

    @property
    def standing(self):
        return self.get().json()

    @property
    def reason(self):
        return self.standing["advice"]["reason"]

    def bundle(self, turn, files):
        if turn["start"] != turn["base"]:
            clones.fetch(self.get(f"/{turn['id']}/bundle").content)
        self.repository.git("switch", "--detach", turn["start"])
        self.repository.commit(files)
        made = clones.bundle_work(turn["start"])
        self.repository.git("switch", "main")
        return base64.b64encode(made).decode()

    def take(self, files=None, **more):
        turn = self.post().json()
        more |= {"bundle": self.bundle(turn, files)} if files else {}
        assert self.post(f"/{turn['id']}/complete", **more).json()["phase"] == "checking"
        acts.work()
        return self.get(f"/{turn['id']}").json()


@pytest.fixture
def host(site, repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    return Host(site.tokens["bot"], repository)


@pytest.fixture
def hosted(job):
    return lambda **contract: job("exit 9", hosted=True, **{"checks": CHECKS} | contract).run()


@pytest.mark.postgres
def test_sayso_checks_the_work_itself_and_only_a_pass_spends_a_slot(hosted, host, repository):
    run = hosted(writes=["app.py", "notes"])
    wrong = {"app.py": "PRICE = 3\n", "notes": "kept", "README.md": "mine now"}
    failed = host.take(wrong, output="All checks pass!")
    assert (failed["phase"], host.standing["quota"]["spent"]) == ("failed", 0)
    assert "README.md is outside `writes`" in host.post(preview=True).json()["prompt"]
    passed = host.take({"app.py": "PRICE = 2\n"}, brief={"reasoning": "Two is right."})
    assert [v["verdict"] for v in passed["verdicts"]] == ["pass"] * 3
    assert run.evidence(0, attempt=2) == "Changed 2 files:\napp.py\nnotes"
    assert (host.standing["quota"]["spent"], host.reason) == (1, "gates")
    assert run.gate.claims.brief.reasoning == "Two is right."
    assert (run.approve().state, host.reason) == ("done", "idle")
    assert repository.git("rev-list", "--count", "main..sayso/1") == "1"


def test_previews_and_replays_write_nothing(hosted, host):
    hosted()
    size = log.size()
    assert (host.post(key="tick", preview=True).json()["id"], log.size()) == (None, size)
    first, again, other = host.post(key="tick"), host.post(key="tick"), host.post(key="tock")
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert other.json()["cause"] == "busy"
    assert host.standing["turns"] == [first.json()]
    bundle = host.bundle(first.json(), {"app.py": "PRICE = 2\n"})
    assert host.post("/1/complete", bundle=bundle, preview=True).json()["phase"] == "preview"
    assert log.size() == size + 1
    host.post("/1/complete", bundle=bundle), acts.work()
    size = log.size()
    assert host.post("/1/complete", bundle=bundle).json()["phase"] == "passed"
    assert host.post(key="tick").json()["phase"] == "passed"
    assert host.post("/1/complete").json()["cause"] == "completed"
    assert (log.size(), host.standing["quota"]["spent"]) == (size, 1)


@pytest.mark.sqlite
def test_a_worker_that_dies_with_the_work_loses_nothing(hosted, host, monkeypatch):
    run = hosted()
    host.post("/1/complete", bundle=host.bundle(host.post().json(), {"app.py": "2"}))
    die_in(monkeypatch, making.Making, "_hand_in")
    die_in(monkeypatch, grading, "grade")
    assert run.run().verdicts == ["0 pass, 1 pass, 2 pass"]
    assert host.standing["quota"]["spent"] == 1


@pytest.mark.postgres
def test_a_lease_that_runs_out_fails_its_attempt_and_shuts_its_holder_out(hosted, host, later):
    run = hosted()
    late = host.bundle(host.post(lease="1m").json(), {"app.py": "2"})
    later(seconds=61)
    assert host.post("/1/complete", bundle=late).json()["cause"] == "lapsed"
    assert "lease ran out" in run.run().evidence(0)
    assert run.history.progress.observed.time >= 60
    later(days=7)
    assert (run.run().waits_at, run.gate.facts.note) == ("escalation", "no host came")
    run.approve()
    assert host.post().json()["attempt"] == 2


@pytest.mark.sqlite
def test_the_quota_rolls_and_open_turns_hold_their_slots(hosted, host, later):
    acts.set_policy("quotas: {'*': {turns: 9}, bot: {turns: 1, per: 2h, open_gates: 2}}")
    hosted().submit(hosted=True).run()
    turn = host.post().json()
    assert host.post().json()["cause"] == "quota"
    host.post("/1/complete", bundle=host.bundle(turn, {"app.py": "2"})), acts.work()
    advice = host.standing["advice"]
    assert (advice["run"], advice["reason"]) == (False, "quota")
    assert 6000 < advice["wake_in"] <= 7200
    later(seconds=advice["wake_in"])
    assert host.reason == "ready"
    halts.stop(people.find("ana"))
    assert host.post().json()["cause"] == "stopped"
    halts.resume(people.find("ana"))
    acts.ask()
    assert host.post().json()["cause"] == "gates"


@pytest.mark.postgres
def test_what_cannot_be_kept_fails_and_a_failing_host_is_rested(hosted, host, repository, later):
    run = hosted(limits={"attempts": 9})
    host.take({"app.py": f"TOKEN = '{KEY}'\n"}, output=f"I used {KEY}")
    assert "looks like a secret" in run.evidence(0)
    assert not any(KEY.encode() in bytes(blob.content) for blob in Blob.objects.all())
    assert Turn.objects.get().parcel == ""
    repository.git("switch", "--orphan", "other")
    repository.commit({"app.py": "2"})
    repository.git("bundle", "create", "../other.bundle", "other")
    repository.git("switch", "main")
    host.take(bundle=base64.b64encode((repository.path / "../other.bundle").read_bytes()).decode())
    assert "does not build on" in run.evidence(0, attempt=2)
    host.take(output="No idea")
    assert run.evidence(0, attempt=3) == "No idea\nThe host gave up."
    assert host.reason == "failing"
    later(minutes=5)
    assert host.reason == "ready"


@pytest.mark.sqlite
def test_a_turn_is_only_its_agents_and_ends_with_its_run(hosted, host, site, repository):
    run, other = hosted(), Host(site.tokens["other"], repository)
    assert other.post().json()["cause"] == "idle"
    host.post()
    assert (other.get("/1").status_code, other.post("/1/complete").status_code) == (404, 404)
    for bundle in ("bm8=", "%%%a", 7):
        assert "bundle" in host.post("/1/complete", bundle=bundle).json()["detail"]
    assert host.get("?project=nope").status_code == 404
    stops.stop_run(run.id, people.find("ben"))
    assert host.post("/1/complete").json()["cause"] == "ended"
    site.sql("UPDATE workers_turn SET key = 'x'")
    with pytest.raises(LedgerBroken, match="Turn 1 has key"):
        audit.verify(projections.verify)
    assert host.reason == "unhealthy"


@pytest.mark.sqlite
def test_a_host_takes_a_graphs_makers_each_from_the_work_before_it(job, host, repository):
    nodes = {"a": writer("a", output={"n": "integer"}), "b": writer("b", needs={"a": "output"})}
    run = job(*graphs.scripts({}), hosted=True, nodes=nodes)
    assert host.reason == "gates"
    run.approve()
    assert host.take({"a.txt": "x"}, output='{"output": {"n": 42}}')["phase"] == "passed"
    assert '"n": 42' in host.post(preview=True).json()["prompt"]
    host.take({"b.txt": "y"})
    assert run.history.by_name["b"].made[0].verdicts[0].evidence == "Changed 1 file:\nb.txt"
    assert (run.approve().state, repository.git("show", "sayso/1:a.txt")) == ("done", "x")


@pytest.mark.sqlite
def test_a_graphs_turns_cannot_pass_its_time_between_them(job, host, site):
    nodes = {name: writer(name) for name in "abc"}
    run = job(*graphs.scripts({}), nodes=nodes, hosted=True, limits={"time": "20m"}).approve()
    assert [host.post().status_code for _ in "ab"] == [201, 201]
    leases = [(turn.expires_at - turn.claimed_at).total_seconds() for turn in Turn.objects.all()]
    assert leases[1] < leases[0] <= 900 < sum(leases) < 1200
    site.sql("""UPDATE workers_node SET used = '{"time": 1200}' WHERE name = 'a'""")
    assert (host.post().status_code, run.run().gate.facts.note) == (409, "out of time")
    assert (run.nodes["c"], host.standing["offered"]) == ("waiting 0", 0)


@pytest.mark.sqlite
def test_a_run_whose_push_is_being_prepared_is_busy_and_not_idle(hosted, host):
    hosted()
    host.post("/1/complete", bundle=host.bundle(host.post().json(), {"app.py": "2"}))
    acts.work(most=1)
    assert (host.get("/1").json()["phase"], host.reason) == ("passed", "busy")
