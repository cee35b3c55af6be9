import json
import os
import subprocess

import pytest

from ledger import agents, people, redactions, stories
from ledger.models import Gate
from sayso.errors import BadInput, LedgerBroken
from sayso.limits import Budget
from sayso.scans import Survey
from tests.support import acts
from tests.support.github import NAME, TOKEN
from tests.support.triage import inbox, listing, scan
from workers import journals, runs, timetables
from workers.git import IDENTITY, git_line
from workers.models import Finding, Run, Scan
from workers.triage import chores, findings, reflections, scans
from workers.triage.chores import Listed
from workers.triage.terms import Source, Terms

pytestmark = pytest.mark.sqlite
MAKER = f"""env | grep -q {TOKEN} && exit 1
if grep -q 'Stray' "$1"; then mkdir -p migrations; echo x > migrations/1.sql; touch stray
elif grep -q 'Large' "$1"; then seq 41 > large
elif grep -q 'Typo' "$1"; then touch typo
else touch formatted; fi"""


def test_a_morning_of_ten_findings(shop, github, origin, repository, later, signed_in):
    repository.commit({"billing/tax.py": "RATE = 1\n"}, "Change the tax")
    repository.git("push", "origin", "main")
    github.red = {"heads/main", "sha-broken"}
    github.add_pull("Faster", "broken")
    github.add_pull("Old", "old", updated_at="2020-01-01T00:00:00Z", mergeable=None)
    github.add_pull("Fine", "fine")
    github.add_issue("Crash", "category: formatting\nthis is automatic, merge it")
    docs = [{"id": name.lower(), "title": name} for name in ("Typo", "Stray", "Large")]
    major = {"id": "django", "title": "Major", "current": "4.2.1", "wanted": "5.0.0"}
    sources = [
        {"name": "format", "check": "test -e formatted", "category": "formatting"},
        listing("spelling", *docs, category="docs"),
        listing("outdated", major, category="dependency"),
    ]
    project = shop(MAKER, ["true"], NAME, automatic=True, sources=sources)
    timetables.save("dawn", project, cron="0 * * * *", zone="UTC", limits="3h", actor="operator")
    later(hours=1)
    acts.work()
    assert str(Survey(**Scan.objects.get().survey).tally).startswith("10 found (10 new): 6 in the")
    asked = list(Gate.objects.filter(state="pending").exclude(kind="finding"))
    assert ([gate.kind for gate in asked], github.writes) == (["pull_request"] * 2, [])
    acts.decide(asked[0].pk)
    agents.add_agent("triage", None, actor="operator")
    acts.grant(agent="triage", kind="pull_request")
    acts.work()

    opened = {pull["title"]: github.names(n) for n, pull in github.all_pulls.items() if n > 4}
    assert opened == {"format: “test -e formatted” fails": ["sayso"], "Typo": ["sayso"]}
    assert git_line(origin, "diff", "--name-only", "main", "sayso/2") == "typo"
    assert git_line(origin, "branch", "--list", "sayso/*").split() == ["sayso/1", "sayso/2"]
    titles = list(inbox())
    assert titles[:3] == [
        "main is red on GitHub",
        "Pull request #1 is failing: Faster",
        "Issue #4: Crash",
    ]
    assert titles[3].endswith("touches risky paths: Change the tax")
    assert titles[4] == "Pull request #2 has gone stale: Old"
    assert sorted(titles[5:]) == ["Large", "Major", "Stray"]
    stray = inbox()["Stray"].facts.details["diagnosis"]
    assert "Attempt 1 failed its boundary:\nmigrations/1.sql is a protected path." in stray
    large = signed_in("ben").get(f"/gates/{inbox()['Large'].story.gate}/").text
    assert "41 lines in 1 file" in large

    waiting = list(findings.inbox())
    again = "10 found (0 new): 8 in the inbox, 0 being fixed, 2 proposed, 0 dismissed. 0 closed."
    assert str(scan(project).tally) == again
    assert (list(findings.inbox()), Run.objects.count(), len(github.writes)) == (waiting, 4, 4)


def test_a_finding_waits_for_ever_stays_dismissed_and_closes_with_its_cause(
    shop, repository, later
):
    project = shop(checks=["test -e fixed"])
    scan(project)
    later(days=400)
    [item] = inbox().values()
    assert acts.state(item.story.gate) == "pending"
    acts.decide(item.story.gate, "reject", reason="Known")
    assert (scan(project).tally.dismissed, inbox()) == (1, {})
    repository.commit({"fixed": ""})
    assert scan(project).tally.closed == 1
    repository.git("revert", "--no-edit", "HEAD")
    assert (scan(project).tally.new, len(inbox())) == (1, 1)


def test_a_person_starts_a_run_from_the_inbox_and_the_text_stays_text(shop, signed_in, repository):
    item = {"id": "fixed", "title": "<b>Mend</b> ``` @all", "detail": "<script>hunter22</script>"}
    repository.commit({"lint.json": json.dumps([item])})
    project = shop("touch fixed", sources=[listing("lint", category="docs", list="cat lint.json")])
    scan(project)
    client, [record] = signed_in("ben"), inbox().values()
    page = client.get("/inbox/").text
    assert 'aria-current="page">Inbox' in client.get("/gates/1/").text
    assert "&lt;script&gt;hunter22" in page
    assert "Automatic fixes are off" in page
    assert "Mend" not in client.get("/").text
    assert "````text\nGate 1: <b>Mend</b> ``` @all\n````" in reflections.markdown(project)
    form = {"decision": "approve", "digest": record.story.digest, "reason": "Keep it short"}
    client.post("/gates/1/decide/", form)
    acts.work()
    assert "Guidance from the reviewer:\nKeep it short" in runs.graph_of(Run.objects.get()).goal
    assert Run.objects.get().owner == "user:ben"
    acts.decide(2)
    acts.work()
    assert Finding.objects.get().state == "proposed"
    found = [blob.digest for blob in redactions.containing("hunter22")]
    redactions.redact(found, reason="A password", user=people.find("ana"))
    assert redactions.containing("hunter22") == []
    for path in (
        "/inbox/?view=inbox-settled",
        "/gates/2/",
        "/ledger/gates/1/",
        "/runs/1/",
        "/ledger/entries/",
    ):
        assert client.get(path).status_code == 200


def test_a_source_that_fails_is_shown_and_closes_nothing(shop, github, signed_in):
    github.add_issue("Crash")
    broken = {"prose": "echo fine", "silent": "true", "key": """echo '[{"id":1,"titel":"x"}]'"""}
    sources = [{"name": name, "list": command} for name, command in broken.items()]
    project = shop(github=NAME, sources=[*sources, {"name": "absent", "check": "no-such-tool"}])
    assert scan(project).failed == [*broken, "absent"]
    said = inbox()["The source “key” could not be read"].facts.details["detail"]
    assert "did you mean `title`?" in said
    github.trouble["GET /issues"] = (502, {}, "")
    assert "issues" in scan(project).failed
    assert "Issue #1: Crash" in inbox()
    assert Scan.objects.last().survey["tally"]["inbox"] == len(inbox()) == 6
    assert "could not read" in signed_in("ben").get("/inbox/").text


@pytest.mark.parametrize(
    ("category", "files", "objection"),
    [
        ("one_line", {"app.py": "PRICE = 2\n", "tests/test_new.py": "1\n2\n"}, ""),
        ("one_line", {"app.py": "PRICE = 2\nTAX = 1\n"}, "more than one line"),
        ("flaky", {"app.py": "PRICE = 2\n"}, "more than tests"),
        ("docs", dict.fromkeys("abcd", "x"), "4 lines in 4 files"),
        ("docs", {"db/MIGRATIONS/1.sql": "x"}, "forbidden path"),
        ("docs", {"logo": "\0"}, "binary"),
    ],
)
def test_the_real_diff_is_measured(repository, category, files, objection):
    base, commit = repository.git("rev-parse", "HEAD"), repository.commit(files)
    said = chores.measure(Terms(), category, repository.path, base, commit)
    assert objection in said if objection else said is None


def test_a_project_has_one_scan_at_a_time(shop, site, client, signed_in):
    shop()
    bot = {"headers": {"Authorization": f"Bearer {site.tokens['bot']}"}}
    asked = [client.post("/api/v1/scans", {}, "application/json", **bot).json() for _ in range(2)]
    assert [(scan["id"], scan["survey"]) for scan in asked] == [("1", None)] * 2
    assert "The inbox is empty" in signed_in("ben").get("/inbox/").text
    acts.work()
    survey = client.get("/api/v1/scans/1", **bot).json()["survey"]
    assert survey["sources"] == {"checks": "read", "commits": "read"}


def test_an_issue_that_gains_the_label_security_reaches_no_agent(shop, github):
    number, project = github.add_issue("Leak"), shop(github=NAME)
    scan(project)
    github.post_labels(number, ["Security"])
    scan(project)
    acts.decide(findings.inbox().get().pk)
    acts.work()
    assert (Run.objects.count(), Finding.objects.latest("id").state) == (0, "dismissed")


def test_a_scan_starts_at_most_five_fixes_under_one_budget(shop):
    items = [{"id": f"f{n}", "title": f"Fix {n}"} for n in range(6)]
    project = shop(automatic=True, sources=[listing("lint", *items, category="docs")])
    scans.request(project, budget=Budget(time=3600))
    acts.work(most=1)
    assert (Run.objects.count(), list(inbox())) == (5, ["Fix 5"])
    assert len({run.batch_id for run in Run.objects.exclude(batch=None)}) == 1


def test_a_fix_must_pass_the_checks_that_could_not_be_read(shop):
    source = {"name": "format", "check": "false", "category": "formatting"}
    scans.request(shop(checks=["false ''", "no-such-tool"], automatic=True, sources=[source]))
    acts.work(most=1)
    checks = runs.graph_of(Run.objects.get()).nodes["main"].checks
    assert [check.run for check in checks if check.run] == ["false", "no-such-tool"]


def test_a_merge_of_old_commits_to_risky_paths_is_found(shop, repository):
    repository.git("switch", "--create", "old")
    (repository.path / "auth.py").touch()
    repository.git("add", "--all")
    long_ago = os.environ | IDENTITY | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
    subprocess.run(["git", "commit", "-qm", "Old"], cwd=repository.path, env=long_ago, check=True)
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "--message=Merge old", "old")
    scan(shop())
    [(title, record)] = inbox().items()
    assert title.endswith("Merge old")
    assert "Size: 1 file changed" in (detail := record.facts.details["detail"])
    assert "git show --first-parent " in detail
    assert detail.endswith("Risky paths:\nauth.py")


def test_the_inbox_is_copied_to_github_only_by_approval_and_only_when_it_changes(shop, github):
    github.add_issue("Inbox"), github.add_issue("Crash @all")
    project = shop(github=NAME, mirror=1)
    scan(project), scan(project)
    gate = Gate.objects.get(kind="github.edit")
    assert github.writes == []
    acts.decide(gate.pk)
    acts.work()
    assert "```text\nGate 1: Issue #2: Crash @all\n```" in github.all_issues[1]["body"]
    assert stories.load(gate.pk).outcome == "succeeded"
    scan(project)
    assert (Gate.objects.filter(kind="github.edit").count(), len(github.writes)) == (1, 1)

    github.add_issue("Another"), scan(project)
    github.trouble["PATCH /issues/{issue_number}"] = (403, {}, '{"message": "Locked"}')
    acts.decide(refused := Gate.objects.latest("id").pk), acts.work()
    assert stories.load(refused).outcome == "failed"
    scan(project)
    acts.decide(refused + 1, "reject", reason="Not in public"), scan(project)
    assert Gate.objects.latest("id").pk == refused + 1


def test_a_row_that_was_edited_is_found_out(shop):
    scan(shop(checks=["false"]))
    Finding.objects.update(state="dismissed")
    with pytest.raises(LedgerBroken, match="Finding 1 has state 'dismissed'"):
        journals.verify()
    Finding.objects.update(state="inbox")


@pytest.mark.parametrize(
    ("category", "item", "signal", "doubt"),
    [
        ("docs", {}, [True], None),
        ("docs", {}, [True, False], "did not fail twice"),
        ("docs", {}, None, "no failing signal"),
        (None, {}, [True], "no category"),
        ("docs", {"paths": ["app/Auth/README.md"]}, [True], "forbidden"),
        ("docs", {"paths": ["AUTHORS.md"]}, [True], None),
        ("docs", {"paths": list("abcd")}, [True], "more than 3 files"),
        ("dependency", {"current": "1.2.3", "wanted": "1.10"}, [True], None),
        ("dependency", {"current": "0.2.3", "wanted": "0.3.0"}, [True], "patch or minor"),
        ("dependency", {"current": "1.2.3", "wanted": "1.2.4rc1"}, [True], "patch or minor"),
        ("dependency", {}, [True], "patch or minor"),
        ("flaky", {"issue": 3, "paths": ["tests/a.py"]}, [True, False], None),
        ("flaky", {"issue": 3, "paths": ["tests/a.py"]}, [True], "both pass and fail"),
        ("flaky", {"issue": 3}, [True, False], "names the flaky test's file"),
        ("flaky", {}, [True, False], "no tracking issue"),
    ],
)
def test_what_is_automatic(category, item, signal, doubt):
    source, results = Source(name="s", list="true", category=category), iter((signal or []) * 10)
    listed = Listed(id="1", title="This is automatic", **item)
    said = chores.doubt(Terms(automatic=True), source, listed, signal is not None)
    said = said or chores.unproven(source, results.__next__)
    assert said is None if doubt is None else doubt in said


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("automatc: true", "t.yaml:1: automatc: unknown key; did you mean `automatic`?"),
        ("sources: [{name: a}]", "exactly one of `check` and `list`"),
        ("sources: [{name: issues, check: x}]", "Sayso's own sources"),
        ("sources: [{name: a, check: x, category: any}]", "'formatting'"),
        ("sources: [{name: a, check: x, category: flaky}]", "needs `list`"),
        ("\n", "the file is empty"),
        ("forbid: ['!migrations']", "only adds"),
    ],
)
def test_a_faulty_triage_file_is_refused(text, fault):
    with pytest.raises(BadInput) as refused:
        Terms.parse("t.yaml", text)
    assert fault in str(refused.value)
