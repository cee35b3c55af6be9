"""What becomes of a finding, from scan to scan."""

import json

import pytest

from ledger import agents
from ledger.models import Gate
from tests.support import acts, graphs
from tests.support.github import NAME
from tests.support.triage import inbox, listing, scan
from workers import projects, runs
from workers.git import git_line
from workers.models import Finding, Run
from workers.triage.sources import Sources

pytestmark = pytest.mark.sqlite
FORMAT = {"name": "format", "check": "test -e tidy", "category": "formatting", "title": "Tidy up"}


def approve(kind):
    acts.decide(Gate.objects.get(kind=kind, state="pending").pk)
    acts.work()


def reason(title):
    return inbox()[title].facts.details["reason"]


def test_a_pull_request_that_is_closed_unmerged_sends_its_finding_to_the_inbox(
    shop, github, origin, repository
):
    project = shop("touch tidy", github=NAME, automatic=True, sources=[FORMAT])
    scan(project), approve("pull_request")
    assert scan(project).tally.proposed == 1
    github.all_pulls[1]["state"] = "closed"
    assert scan(project).tally.inbox == 1
    assert reason("Tidy up") == "Pull request #1 was closed without being merged."
    [gate] = Gate.objects.filter(state="pending")
    scan(project)
    assert (list(Gate.objects.filter(state="pending")), Run.objects.count()) == ([gate], 1)

    approve("finding"), approve("pull_request")
    merge = git_line(origin, "rev-parse", "sayso/2")
    merged = {"state": "closed", "merged_at": "2027-01-01T00:00:00Z", "merge_commit_sha": merge}
    github.all_pulls[2] |= merged
    assert scan(project).tally.proposed == 1
    repository.git("pull", "origin", "sayso/2")
    repository.git("revert", "--no-edit", "HEAD")
    scan(project)
    assert reason("Tidy up") == "Pull request #2 was merged, and this still stands."


@pytest.mark.parametrize("fate", ["was deleted", "for over 72 hours"])
def test_so_does_a_branch_that_nobody_merges(shop, repository, later, fate):
    project = shop("touch tidy", automatic=True, sources=[FORMAT])
    scan(project), approve("push")
    assert scan(project).tally.proposed == 1
    repository.git("branch", "-D", "sayso/1") if fate == "was deleted" else later(hours=73)
    scan(project)
    assert fate in reason("Tidy up")


def test_an_item_follows_its_finding_unless_it_is_deferred(shop, github):
    number, project = github.add_issue("Crash", "It took 1.5s"), shop(github=NAME)
    scan(project)
    github.all_issues[number]["body"] = "It took 20.25s"
    scan(project)
    assert inbox()["Issue #1: Crash"].story.gate == "1"
    github.all_issues[number] |= {"title": "Crash on save", "body": "Only on Sundays"}
    assert scan(project).tally.new == 0
    [record] = inbox().values()
    assert (record.claims.summary, acts.state(1)) == ("Issue #1: Crash on save", "withdrawn")
    assert "Only on Sundays" in json.loads(record.facts.details["task"])["goal"]
    acts.decide(2, "defer", reason="Later")
    github.all_issues[number]["title"] = "Crash on load"
    scan(project)
    assert acts.state(2) == "deferred"


def test_a_grant_for_chores_does_not_cover_a_run_on_a_strangers_issue(shop, github, origin):
    github.add_issue("Crash"), agents.add_agent("triage", None, actor="operator")
    acts.grant(agent="triage", kind="pull_request")
    scan(shop("touch mended", github=NAME)), approve("finding")
    assert (acts.state(2), github.writes) == ("pending", [])
    approve("pull_request")
    assert github.all_issues[2]["body"].startswith("Sayso run 1, for #1.")
    assert Finding.objects.get().state == "proposed"


def test_turning_automatic_fixes_on_takes_up_what_was_only_reported(shop):
    project = shop("touch tidy", sources=[FORMAT])
    scan(project)
    project.triage["automatic"] = True
    assert scan(projects.save(project, actor="operator")).tally.fixing == 1
    assert [gate.kind for gate in Gate.objects.filter(state="pending")] == ["push"]


def test_checks_that_are_still_running_are_not_green(shop, github):
    github.add_pull("Faster", "fast")
    github.red = refs = {"heads/main", "sha-fast"}
    project = shop(github=NAME)
    scan(project)
    github.red, github.running = set(), refs
    assert (scan(project).tally.closed, len(inbox())) == (0, 2)
    github.running = set()
    github.more_checks = [{"name": "Sayso triage", "conclusion": c} for c in (None, "failure")]
    assert (scan(project).tally.closed, inbox()) == (2, {})


def test_a_conflict_is_found_though_github_does_not_know_at_first(shop, github):
    number, project = github.add_pull("Old", "old", mergeable=False), shop(github=NAME)
    github.unasked = {number}
    scan(project)
    assert inbox()["Pull request #1 has conflicts: Old"].action.params["task"] == ""
    github.all_pulls[number]["mergeable"] = None
    assert scan(project).tally.inbox == 1
    github.all_pulls[number]["mergeable"] = True
    assert scan(project).tally.closed == 1


def test_a_run_pushes_to_a_failing_pull_request_but_never_to_a_protected_branch(
    shop, github, origin, repository
):
    repository.git("switch", "--create", "fast")
    tip = repository.commit({"fast.py": "broken"})
    repository.git("push", "origin", "fast"), repository.git("switch", "main")
    github.add_pull("Faster", "fast"), github.add_pull("Sync", "upstream/main")
    github.red = {"sha-fast", "sha-upstream/main"}
    project = shop("echo mended > fast.py", github=NAME)
    scan(project)
    ours, protected = inbox().values()
    assert (protected.action.params["task"], protected.action.target != ours.action.target) == (
        "",
        True,
    )
    acts.decide(ours.story.gate), acts.work(), approve("push")
    assert git_line(origin, "rev-parse", "fast^") == tip
    assert (git_line(origin, "show", "fast:fast.py"), github.writes) == ("mended", [])
    scan(project)
    assert "still fails" in reason("Pull request #1 is failing: Faster")


def test_a_flaky_test_is_quarantined_if_its_tracking_issue_is_open(
    shop, github, origin, repository, monkeypatch
):
    repository.commit({"tests/test_luck.sh": 'test "$LUCK" = 1\n'})
    repository.git("push", "origin", "main")
    flaky = {"id": "luck", "title": "Luck", "paths": ["tests/test_luck.sh"]}
    flaky["issue"] = github.add_issue("Luck is flaky", labels=(), state="closed")
    source = listing("flaky", flaky, category="flaky", reproduce="sh tests/test_luck.sh")
    maker = "grep -q 'skip it, giving issue #1' $1 && echo 'exit 0 # See #1' > tests/test_luck.sh"
    project = shop(maker, github=NAME, automatic=True, sources=[source])
    # Real chance would make this test flaky too.
    luck, fails = iter("01" * 5), Sources._fails
    monkeypatch.setattr(Sources, "_fails", lambda s, c: fails(s, f"export LUCK={next(luck)}\n{c}"))
    scan(project)
    assert reason("Luck") == "Its tracking issue, #1, is closed."
    github.all_issues[1]["state"] = "open"
    scan(project), approve("pull_request")
    assert git_line(origin, "show", "sayso/1:tests/test_luck.sh") == "exit 0 # See #1"
    assert runs.graph_of(Run.objects.get()).nodes["main"].writes == ["/tests/test_luck.sh"]


def test_what_a_capped_run_leaves_lands_in_the_inbox(job):
    run = job("echo $SAYSO_ATTEMPT > app.py", checks=[{"run": "echo too slow; false"}]).run()
    assert run.reject().state == "capped"
    assert "too slow" in inbox()["Left by run 1: Do it"].facts.details["detail"]


def test_a_capped_graph_leaves_each_defect_with_its_goal_and_scans_count_them(job):
    found = [graphs.defect("a.txt", about="outcome-1"), graphs.defect("b.txt", "minor")]
    found.append({"about": "outcome-2", "verdict": "pass", "evidence": "ok"})
    graph = {"nodes": {"a": graphs.writer("a")}, "limits": {"rounds": 1}}
    run = job(*graphs.scripts({"grade": graphs.says(findings=found)}), **graph).run()
    assert run.reject().state == "capped"
    [(title, record)] = inbox().items()
    assert title == "Left by run 1: a.txt is wrong"
    assert "Do it well." in json.loads(record.facts.details["task"])["goal"]
    assert scan(run.project).tally.inbox == 1
    acts.decide(record.story.gate, "reject", reason="It is right")
    assert (scan(run.project).tally.closed, Finding.objects.get().state) == (1, "closed")
