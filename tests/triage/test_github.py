import json

import pytest
from django.utils import timezone

from sayso import routing, rules
from sayso.actions import Action
from sayso.errors import BadInput
from sayso.matching import Asked
from sayso.policy import Policy
from tests.support import acts, graphs
from tests.support.crashes import Killed
from tests.support.github import NAME, TOKEN
from workers.github import GitHub, GitHubFailed
from workers.history import History
from workers.models import Effect, Project

pytestmark = pytest.mark.sqlite
EDIT = "echo 'PRICE = 2' > app.py"
BODY = "label: docs\r\n\r\nProof:\r\n- `grep 2 app.py` exits 0\r\n"


def saved(body=BODY, labels=("bug",)):
    named = [{"name": name, "color": "fff"} for name in labels]
    return json.dumps({"number": 12, "title": "Wrong price", "body": body, "labels": named})


def plan(text):
    return routing.plan("12.json", text, Policy(), routing.Defaults())


def die_after(monkeypatch, name):
    """The worker is killed just after GitHub has done it."""
    real = getattr(GitHub, name)

    def die(*arguments, **more):
        real(*arguments, **more)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(GitHub, name, die)
        with pytest.raises(Killed):
            acts.work()
    Effect.objects.exclude(lease_until=None).update(lease_until=timezone.now())


def test_each_write_is_gated_and_none_is_repeated_after_a_crash(job, github, origin, monkeypatch):
    on = {"issue": github.add_issue("Wrong price")}
    then = [{"pull_request": {"labels": "fix"}}, {"comment": on}, {"label": on | {"add": "done"}}]
    run = job(EDIT, title="Fixes #9 @all", project={"github": NAME}, then=[*then, {"close": on}])
    steps = {
        "pull_request": "open_pull",
        "github.comment": "comment",
        "github.label": "label",
        "github.close": "edit",
    }
    for kind, call in steps.items():
        before = len(github.writes)
        assert run.run().waits_at == kind
        assert len(github.writes) - before == (kind == "github.comment")
        acts.decide(run.gate.story.gate)
        die_after(monkeypatch, call)
    assert run.run().state == "done"
    assert [record.story.outcome for record in run.history.gates] == ["succeeded"] * 4
    assert github.writes == [
        "POST /pulls",
        "POST /issues/2/labels",
        "POST /issues/1/comments",
        "POST /issues/1/labels",
        "PATCH /issues/1",
    ]
    assert github.all_pulls[2]["title"] == "Fixes ＃9 ＠all"


def test_a_strangers_issue_runs_nothing_until_its_contract_is_approved(
    shop, site, github, origin, client, signed_in
):
    shop(EDIT, github=NAME), github.add_issue("Wrong price", BODY)

    def submit(name):
        headers = {"Authorization": f"Bearer {site.tokens['bot']}"}
        body = {"filename": name, "source": ""}
        return client.post("/api/v1/runs", body, "application/json", headers=headers)

    assert "not acme/secrets" in submit("acme/secrets#1").text
    assert submit(f"{NAME}#1").status_code == 201
    acts.work()
    assert (History(1).gates[-1].action.kind, History(1).turns) == ("plan", [])
    page = signed_in("ben").get("/gates/1/").text
    assert "anyone may have written" in page
    assert "grep 2 app.py" in page
    acts.decide(1), acts.work()
    assert "Sayso never merges it" in signed_in("ben").get("/gates/2/").text
    github.trouble["POST /pulls"] = (403, {}, '{"message": "Resource not accessible"}')
    acts.decide(2), acts.work()
    assert "Resource not accessible" in History(1).gates[1].outcome.detail
    github.trouble.clear()
    for gate in (3, 4):
        acts.decide(gate), acts.work()
    assert (History(1).run.state, github.writes) == ("done", ["POST /pulls"])
    assert "for #1." in github.all_issues[2]["body"]


def test_a_pull_request_can_be_sent_back(job, github, origin):
    maker = 'echo "PRICE = 1$SAYSO_ATTEMPT" > app.py'
    run = job(maker, project={"github": NAME}, then=[{"pull_request": {}}]).run()
    assert run.reject("Make it twelve", rework=True).waits_at == "pull_request"
    assert "Make it twelve" in run.prompt("main")
    assert ("since" in run.gate.facts.details, github.writes) == (True, [])


def test_a_report_is_posted_with_no_commit(job, github):
    then = [{"comment": {"issue": github.add_issue("Why?")}}]
    answer = """echo '{"output": {"cause": "Ask @all"}}'"""
    reading = {"role": "reader", "output": {"cause": "text"}, "checks": []}
    run = job(answer, answer, project={"github": NAME}, then=then, **reading).run()
    assert run.waits_at == "github.comment"
    assert run.approve().state == "done"
    assert "```text\ncause: Ask @all\n```" in github.all_comments[0][1]


def test_a_plan_is_posted_once_though_github_seemed_to_refuse_it(job, github):
    then = [{"comment": {"issue": github.add_issue("How?")}}]
    file = {"title": "Mend", "goal": "Mend it.", "checks": [{"run": "true"}]}
    answer = graphs.says(plan={"file": file})
    run = job(answer, answer, project={"github": NAME}, then=then, role="planner", checks=[]).run()
    body = run.gate.facts.details["post"]["body"]
    assert "```text\ntitle: Mend\ngoal: Mend it.\nchecks:\n- run: 'true'\n```" in body
    github.trouble["POST /issues/{issue_number}/comments"] = (504, {}, "")
    assert run.approve().waits_at == "escalation"
    github.post_comments(1, body.replace("\n", "\r\n"))
    assert (run.approve().state, len(github.all_comments)) == ("done", 1)


def test_a_graphs_report_is_posted_with_its_readers_answers(job, github):
    then = [{"comment": {"issue": github.add_issue("Why?")}}]
    nodes = {"why": {"role": "reader", "goal": "Find out.", "output": {"cause": "text"}}}
    scripts = graphs.scripts({"why": graphs.says(output={"cause": "Rounding"})})
    run = job(*scripts, project={"github": NAME}, then=then, nodes=nodes).run().approve()
    [(_, body)] = github.all_comments
    assert (run.state, "why:\n  cause: Rounding" in body, "pass: " in body) == ("done", True, True)


def test_a_pull_request_that_was_closed_during_a_crash_is_not_opened_again(
    job, github, origin, monkeypatch
):
    run = job(EDIT, project={"github": NAME}, then=[{"pull_request": {}}]).run()
    acts.decide(run.gate.story.gate)
    die_after(monkeypatch, "open_pull")
    github.all_pulls[1]["state"] = "closed"
    github.all_pulls[1]["head"]["sha"] = run.gate.action.params["commit"]
    assert (run.run().state, github.writes) == ("done", ["POST /pulls"])


def test_an_issue_may_have_no_body_and_is_not_followed_to_another_repository(github):
    del github.all_issues[github.add_issue("Terse")]["body"]
    assert GitHub(Project(github=NAME)).issue(1).body is None
    github.all_issues[1]["number"] = 7
    with pytest.raises(GitHubFailed, match="has moved"):
        GitHub(Project(github=NAME)).issue(1)


@pytest.mark.parametrize("address", ["127.0.0.1:1", "ftp://127.0.0.1", "http://a:b@127.0.0.1"])
def test_a_faulty_address_is_named(github, monkeypatch, address):
    monkeypatch.setenv("SAYSO_GITHUB_URL", address)
    with pytest.raises(GitHubFailed, match="Write SAYSO_GITHUB_URL like"):
        GitHub(Project(github=NAME))


def test_only_the_labels_on_github_route_an_issue():
    assert plan("\ufeff" + saved()).contract.checks[0].run == "grep 2 app.py"
    assert plan(saved(labels=[])).route == "scope"
    assert plan(saved(None, ["bug", "Security"])).route == "human"
    with pytest.raises(BadInput, match="not valid JSON"):
        plan(saved()[:-1] + ",}")
    with pytest.raises(BadInput, match="no `labels`"):
        plan('{"number": 1, "title": "x", "body": ""}')


def test_every_page_is_read_and_pull_requests_are_not_issues(github):
    for number in range(5):
        github.add_issue(str(number), **{"pull_request": {}} if number == 2 else {})
    assert [issue.number for issue in GitHub(Project(github=NAME)).issues("bug")] == [1, 2, 4, 5]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((403, {"x-ratelimit-remaining": "0"}, '{"message": "API rate limit"}'), "rate limit is"),
        ((429, {"retry-after": "60"}, "{}"), "rate limit is"),
        ((404, {}, '{"message": "Not Found"}'), "answered 404"),
        ((422, {}, '{"message": "Failed", "errors": [{"message": "Why"}, 1]}'), "Failed: Why$"),
        ((401, {}, json.dumps({"message": f"Bad {TOKEN}"})), r"Bad \[secret\]$"),
        ((502, {}, "<html>"), "answered 502"),
        ((200, {}, ""), "empty"),
        ((200, {}, "[{"), "GitHub"),
        ((200, {}, "[{}]"), "not as its API describes"),
        ((200, {"Link": '<x>; rel="next"'}, "[]"), "more than 20 pages"),
    ],
)
def test_a_bad_reply_is_never_an_empty_list(github, reply, said):
    github.trouble["GET /issues"] = reply
    with pytest.raises(GitHubFailed, match=said):
        GitHub(Project(github=NAME)).issues("bug")


def test_a_pull_request_is_held_to_the_rules_for_pushes_and_a_protected_push_is_high_risk():
    policy = Policy.parse(
        "p", "rules: [{name: r, match: {kind: push, target: 'a:*'}, effect: deny}]"
    )

    def terms(kind, target):
        return rules.assess(policy, Asked(Action(kind=kind, target=target), "bot"))

    assert terms("pull_request", "a:fix").effect == "deny"
    assert [terms("push", f"b:{name}").risk for name in ("main", "fix")] == ["high", "routine"]
