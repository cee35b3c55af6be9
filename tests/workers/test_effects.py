from datetime import timedelta

import pytest
from django.utils import timezone

from ledger import blobs, gates
from tests.support import acts
from workers import engine
from workers.git import git_line, without_credentials
from workers.models import Effect

EDIT = "echo 'PRICE = 2' > app.py"


def to(branch, **more):
    return [{"push": {"branch": branch, **more}}]


def move_branch(repository, branch):
    repository.git("switch", branch)
    tip = repository.commit({"theirs.txt": str(timezone.now())})
    repository.git("switch", "main")
    return tip


def test_nothing_reaches_the_repository_until_a_person_approves_that_commit(job, repository):
    base = repository.git("rev-parse", "HEAD")
    run = job(EDIT).run()
    action = run.gate.action
    commit = run.history.turns[0].attempt.commit
    remote = str(repository.path)
    assert action.target == "shop:sayso/1"
    assert action.params == {"remote": remote, "commit": commit, "base": base, "expected": None}
    assert not repository.has_blob("PRICE = 2")
    assert (run.approve().state, run.gate.story.outcome) == ("done", "succeeded")
    assert repository.branches() == {"main": base, "sayso/1": commit}
    assert repository.git("status", "--porcelain") == ""


def test_what_attempt_1_added_and_attempt_2_removed_is_not_pushed(job, repository):
    first = "echo hunter2 > key.txt; git add .; git commit -qm hunter2"
    maker = f'if [ "$SAYSO_ATTEMPT" = 1 ]; then {first}; else rm key.txt && {EDIT}; fi'
    run = job(maker, checks=[{"run": "test ! -e key.txt"}]).run().approve()
    assert (run.state, len(run.verdicts)) == ("done", 2)
    assert repository.git("rev-list", "--count", "main..sayso/1") == "1"
    assert repository.has_blob("PRICE = 2")
    assert not repository.has_blob("hunter2")


def test_a_rejected_push_is_not_made(job, repository):
    assert job(EDIT).run().reject().state == "rejected"
    assert list(repository.branches()) == ["main"]


def test_a_push_that_policy_denies_is_not_asked_about(job):
    acts.set_policy("rules: [{name: never, match: {target: 'shop:sayso/*'}, effect: deny}]")
    run = job(EDIT).run()
    assert (run.state, run.history.run.note) == ("rejected", "The rule “never” denies the push.")


def test_a_push_approved_by_sql_is_not_made(job, site, repository):
    run = job(EDIT).run()
    site.sql("UPDATE ledger_gate SET state = 'approved'", "UPDATE workers_effect SET state = 'due'")
    assert run.run().waits_at == "push"
    assert list(repository.branches()) == ["main"]
    site.sql("UPDATE ledger_gate SET state = 'pending'")


def test_an_approved_push_cannot_be_redirected(job, site, repository):
    run = job(EDIT).run()
    site.sql("UPDATE workers_effect SET branch = 'release'")
    assert run.approve().waits_at == "escalation"
    assert list(repository.branches()) == ["main"]
    assert run.history.gates[0].story.state == "withdrawn"


def test_an_unanswered_gate_stops_the_run(job, time_machine):
    run = job(EDIT).run()
    time_machine.move_to(timezone.now() + timedelta(days=7))
    assert (run.run().state, run.gate.story.state) == ("stopped", "expired")


def test_a_moved_branch_is_refused_and_can_be_worked_on_afresh(job, repository):
    repository.git("branch", "work")
    start = move_branch(repository, "work")
    run = job(EDIT, then=to("work")).run()
    assert run.gate.action.params["expected"] == run.gate.action.params["base"] == start
    theirs = move_branch(repository, "work")
    assert run.approve().waits_at == "escalation"
    assert repository.branches()["work"] == theirs
    outcome = run.history.gates[0].outcome
    assert (outcome.status, "work moved" in outcome.detail) == ("failed", True)
    assert run.approve().waits_at == "push"
    assert run.approve().state == "done"
    assert repository.git("rev-parse", "work^") == theirs


def test_a_branch_that_appeared_meanwhile_is_refused_even_if_the_push_would_fit(job, repository):
    run = job(EDIT).run()
    repository.git("branch", "sayso/1")
    assert run.approve().history.gates[0].story.outcome == "failed"
    assert len(set(repository.branches().values())) == 1


def test_a_branch_that_moves_during_the_run_is_never_offered_for_overwriting(job, repository):
    run = job(EDIT, then=to("work"))
    acts.work(most=1)
    repository.git("branch", "work")
    move_branch(repository, "work")
    assert (run.run().waits_at, run.gate.facts.note) == ("escalation", "branch moved")


def test_a_push_that_the_remote_refuses_needs_a_new_approval(job, repository):
    hook = repository.path / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho frozen until Monday; exit 1\n")
    hook.chmod(0o755)
    run = job(EDIT).run().approve()
    assert "frozen until Monday" in run.gate.facts.details["why"]
    hook.unlink()
    assert (run.approve().waits_at, list(repository.branches())) == ("push", ["main"])
    assert (run.approve().state, len(run.verdicts)) == ("done", 1)


def test_the_gate_lists_every_commit_that_a_named_remote_lacks(job, repository, tmp_path):
    git_line(tmp_path, "clone", "--bare", "shop", "origin.git")
    repository.git("remote", "add", "origin", "../origin.git")
    repository.commit({"wip.txt": "x"}, "Not pushed yet")
    run = job(EDIT, then=to("agent/x", remote="origin")).run()
    assert [c["subject"] for c in run.gate.facts.details["commits"]] == ["Do it", "Not pushed yet"]
    commit = run.gate.action.params["commit"]
    run.approve()
    assert git_line(tmp_path / "origin.git", "rev-parse", "agent/x") == commit
    assert list(repository.branches()) == ["main"]


def test_an_unknown_remote_is_reported_before_any_agent_starts(job):
    run = job(EDIT, then=to("x", remote="nope")).run()
    assert ("no remote named nope" in run.gate.facts.details["why"], run.verdicts) == (True, [])


def test_each_push_has_its_own_gate(job, repository):
    run = job(EDIT, then=to("a") + to("b")).run().approve()
    assert (run.waits_at, sorted(repository.branches())) == ("push", ["a", "main"])
    assert run.approve().state == "done"


def test_a_shallow_clone_works(job, repository, tmp_path):
    repository.commit({"more.txt": "x"})
    full = repository.path.rename(tmp_path / "full")
    git_line(tmp_path, "clone", "--depth=1", full.as_uri(), "shop")
    assert job(f"git log && {EDIT}").run().approve().state == "done"
    assert "sayso/1" in repository.branches()


@pytest.fixture
def cut_off(job):
    """The worker redeemed the push, and died."""
    run = job(EDIT).run()
    acts.decide(run.gate.story.gate)
    engine.advance(run.id)
    gates.redeem(run.gate.story.gate, run.gate.action, actor=f"run:{run.id}")
    Effect.objects.update(lease_until=timezone.now())
    return run


def test_a_push_cut_off_before_it_was_made_is_not_repeated(cut_off, repository):
    assert cut_off.run().waits_at == "escalation"
    assert cut_off.history.gates[0].story.outcome == "unknown"
    assert list(repository.branches()) == ["main"]


def land(run, repository):
    bundle = repository.path.with_name("bundle")
    bundle.write_bytes(blobs.get(run.history.turns[0].attempt.bundle))
    repository.git("fetch", "../bundle", "result:sayso/1")


def test_a_push_cut_off_after_it_was_made_is_recognised(cut_off, repository):
    land(cut_off, repository)
    move_branch(repository, "sayso/1")
    assert (cut_off.run().state, cut_off.gate.story.outcome) == ("done", "succeeded")


@pytest.mark.sqlite
def test_a_push_that_arrives_after_its_worker_was_given_up_is_not_a_failure(cut_off, repository):
    land(cut_off.run(), repository)
    assert cut_off.approve().state == "done"
    assert [record.story.outcome for record in cut_off.history.gates] == ["succeeded"] * 2


def test_a_push_that_cannot_be_checked_is_unknown_and_goes_to_a_person(cut_off, repository):
    repository.path.rename(repository.path.with_name("moved"))
    assert cut_off.run().waits_at == "escalation"
    assert cut_off.history.gates[0].story.outcome == "unknown"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@example.com/a.git", "https://example.com/a.git"),
        ("https://me:p@ss@example.com/a@b.git", "https://example.com/a@b.git"),
        ("ssh://git:pass@example.com/a.git", "ssh://git@example.com/a.git"),
        ("git@example.com:a.git", "git@example.com:a.git"),
    ],
)
def test_a_remotes_credentials_stay_out_of_the_ledger(url, shown):
    assert without_credentials(url) == shown


def test_the_default_branch_is_always_a_new_one(job, repository):
    repository.git("branch", "sayso/1")
    move_branch(repository, "sayso/1")
    action = job(EDIT).run().gate.action
    assert (action.target, action.params["base"]) == (
        "shop:sayso/1-2",
        repository.branches()["main"],
    )


def test_branches_that_one_commit_cannot_reach_are_refused_before_any_work(job, repository):
    repository.git("branch", "release")
    move_branch(repository, "release")
    run = job(EDIT, then=to("a") + to("release")).run()
    assert ("release has diverged" in run.gate.facts.details["why"], run.verdicts) == (True, [])


def test_a_commit_that_is_already_on_the_branch_needs_no_second_gate(job):
    run = job(EDIT, then=to("a") + to("a")).run().approve()
    assert (run.state, len(run.history.gates)) == ("done", 1)


def test_a_rejection_can_send_the_run_back_and_the_next_gate_shows_what_changed(job, repository):
    maker = 'grep -q "Name Node 22" "$1" && echo "Node 22" >> NOTES || seq 9 > NOTES; echo x > SAME'
    run = job(maker, limits={"attempts": 1}).run()
    first = run.gate.story.gate
    assert run.reject("Name Node 22", rework=True).waits_at == "push"
    since = run.gate.facts.details["since"]
    changed = blobs.get(since["diff"]).decode()
    assert (since["gate"], "+Node 22" in changed, "SAME" in changed) == (first, True, False)
    assert run.approve().state == "done"
    assert git_line(repository.path, "show", "sayso/1:NOTES").endswith("9\nNode 22")


def test_a_revoked_push_is_not_made(job, repository):
    run = job("echo x >> app.py").run()
    acts.decide(gate := run.gate.story.gate)
    engine.advance(run.id)
    acts.revoke(gate, reason="Too soon")
    assert (run.run().state, run.history.run.note) == ("rejected", "Revoked by ben: Too soon")
    assert "sayso/1" not in repository.branches()


def test_a_grant_lets_a_run_push_unattended(job):
    acts.grant(kind="push", project="shop", target="shop:sayso/*", uses=1)
    run = job("echo x >> app.py").run()
    assert run.state == "done"
    assert run.submit().run().waits_at == "push"
