import json
import re

import pytest
from django.test import Client

from ledger import agents, log, people, redactions, trust
from ledger.models import Decision
from sayso.actions import QUESTION_KINDS, Action
from sayso.errors import Refused
from sayso.notes import Checkpoint
from tests.support import acts, graphs
from tests.support.graphs import says, writer

ACTION = {"kind": "send", "target": "mail/ops", "params": {"subject": "Hello"}}
ASK = {"action": ACTION, "summary": "Send a note"}


def problem(response, status):
    body = response.json()
    assert (response.status_code, body["status"]) == (status, status), body
    assert response["Content-Type"] == "application/problem+json"
    return body


def test_a_gate_from_asking_to_outcome(bot):
    brief = {"recommendation": "approve", "evidence": ["a\0b"]}
    opened = bot.post("/gates", ASK | {"brief": brief, "metadata": {"thread": 7}})
    gate = opened.json()
    assert (opened.status_code, gate["id"], gate["state"]) == (201, "1", "pending")
    assert (gate["url"], gate["digest"]) == ("http://testserver/gates/1/", Action(**ACTION).digest)
    assert (gate["action"], gate["brief"]["evidence"]) == (ACTION, ["a\0b"])
    assert gate["metadata"] == {"thread": 7}
    assert problem(bot.post("/gates/1/redeem", {"action": ACTION}), 409)["cause"] == "pending"
    acts.decide(1, reason="Expected")
    [decision] = bot.get("/gates/1").json()["decisions"]
    assert [decision[key] for key in ("decision", "by", "reason")] == ["approve", "ben", "Expected"]
    statuses = [bot.post("/gates/1/redeem", {"action": ACTION}, k).status_code for k in "aab"]
    assert statuses == [200, 200, 409]
    done = bot.post("/gates/1/outcome", {"status": "succeeded", "detail": "sent"}).json()
    assert (done["state"], done["outcome"]) == (
        "redeemed",
        {"status": "succeeded", "detail": "sent"},
    )


def test_asking_again_is_200_with_the_same_gate(bot):
    replies = [bot.post("/gates", ASK, key) for key in (None, None, "k", "k")]
    assert [(r.status_code, r.json()["id"]) for r in replies] == [
        *((201, "1"), (200, "1"), (201, "2"), (200, "2"))
    ]


def test_a_token_cannot_decide(bot, site):
    gate = bot.post("/gates", ASK).json()
    form = {"decision": "approve", "digest": gate["digest"], "reason": "Trust me"}
    lax = Client(headers={"Authorization": f"Bearer {site.tokens['bot']}"})
    assert lax.post("/gates/1/decide/", form)["Location"].startswith("/accounts/login/")
    assert bot.client.post("/gates/1/decide/", form).status_code == 403
    for path in ("/gates/1/decide", "/gates/1/approve", "/gates/1/decisions"):
        problem(bot.post(path, form), 404)
    problem(bot.post("/gates/1", {"state": "approved"}), 405)
    problem(bot.post("/gates", ASK | {"state": "approved"}), 422)
    lax.post("/accounts/login/", {"login": "bot", "password": site.tokens["bot"]})
    assert lax.get("/").status_code == 302
    assert (acts.state(1), Decision.objects.count()) == ("pending", 0)


def test_every_call_needs_a_token_and_a_session_is_not_one(ben, agent_with):
    paths = ben.get("/api/v1/openapi.json").json()["paths"]
    assert {"/api/v1/gates", "/api/v1/runs", "/api/v1/turns"} < paths.keys()
    for path, methods in paths.items():
        url = re.sub(r"\{\w+_id\}", "1", path)
        for method in methods:
            for client in (ben, agent_with("sayso_wrong").client):
                problem(client.generic(method, url), 401)


def test_only_a_tokens_digest_is_stored(site):
    stored = site.sql("SELECT digest FROM ledger_token UNION ALL SELECT leaf FROM ledger_entry")
    assert site.tokens["bot"] not in str(stored)


def test_an_agent_sees_only_its_own_gates(bot, site, agent_with):
    bot.post("/gates", ASK)
    acts.decide(1, "reject", reason="Private")
    other = agent_with(site.tokens["other"])
    assert other.get("/gates").json() == other.get("/precedents?kind=send").json() == []
    for response in (
        other.get("/gates/1"),
        other.get("/gates/1/receipt"),
        other.post("/gates/1/redeem", {"action": ACTION}),
        other.post("/gates/1/outcome", {"status": "failed"}),
        other.post("/gates/1/withdraw"),
    ):
        problem(response, 404)


def test_a_token_can_be_limited_to_kinds(site, agent_with):
    till = agent_with(agents.add_agent("till", None, ["payment"], actor="operator"))
    assert "limited to payment" in problem(till.post("/gates", ASK), 403)["detail"]
    problem(till.post("/runs", {"filename": "a.md", "source": "x"}), 403)
    assert till.post("/gates", ASK | {"action": ACTION | {"kind": "payment"}}).status_code == 201


def test_an_agent_without_an_owner_is_the_first_admins(site, agent_with):
    acts.set_policy("rules: [{name: r, match: {}, effect: ask, independent: true}]")
    agent_with(agents.add_agent("early", None, actor="operator")).post("/gates", ASK)
    with pytest.raises(Refused, match="independent"):
        acts.decide(1, by="ana")


def test_a_runs_own_questions_cannot_be_opened(bot):
    for kind in QUESTION_KINDS:
        problem(bot.post("/gates", ASK | {"action": ACTION | {"kind": kind}}), 403)


def test_check_says_what_policy_would_and_writes_nothing(bot):
    acts.set_policy("rules: [{name: no mail, match: {kind: send}, effect: deny}]")
    size = log.size()
    assert bot.post("/check", {"action": ACTION}).json() == {"effect": "deny", "rule": "no mail"}
    assert log.size() == size


def test_precedents_are_rejections_of_that_kind_and_target(bot):
    for target, decision in (("a", "reject"), ("b", "reject"), ("a", "approve")):
        gate = bot.post("/gates", ASK | {"action": ACTION | {"target": target}}).json()
        acts.decide(gate["id"], decision, reason=f"About {target}")
    assert [p["reason"] for p in bot.get("/precedents?kind=send&target=a").json()] == ["About a"]
    assert [p["gate"] for p in bot.get("/precedents?kind=send").json()] == ["2", "1"]


def test_gates_are_listed_by_state_in_pages_with_a_fixed_number_of_queries(bot, count_queries):
    bot.post("/gates", ASK, "first")
    few = count_queries(lambda: bot.get("/gates"))
    for key in "abcd":
        bot.post("/gates", ASK, key)
    assert count_queries(lambda: bot.get("/gates")) == few
    assert bot.post("/gates/3/withdraw").json()["state"] == "withdrawn"
    assert [g["id"] for g in bot.get("/gates?state=pending&before=5&limit=2").json()] == ["4", "2"]


def test_the_checkpoint_is_a_signed_note_of_the_whole_log(bot):
    note = bot.get("/ledger/checkpoint").content.decode()
    assert Checkpoint.open(note, trust.keys().current).size == log.size()


def with_params(text):
    return f'{{"summary": "x", "action": {{"kind": "x", "target": "y", "params": {text}}}}}'


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        ("", 422, "required"),
        ("null", 422, "body"),
        ("[]", 422, "body: expected keys"),
        ("{", 400, "not usable JSON"),
        (b"\xff", 400, "not usable JSON"),
        (with_params('{"a": 1, "a": 2}'), 400, "'a' appears twice"),
        (with_params('{"a": 1e-400}'), 400, "send it as a string"),
        (with_params('{"a": 0.12345678901234567890123}'), 400, "send it as a string"),
        (with_params('{"a": NaN}'), 400, "NaN"),
        (with_params('{"a": 9007199254740993}'), 400, "send it as a string"),
        (with_params('{"a": "\\ud800"}'), 400, "not valid Unicode"),
        (with_params('{"a":' * 70 + "1" + "}" * 70), 400, "nested more than 64"),
        (with_params(json.dumps({"a": "x" * 1_000_000})), 422, "limit of 1 MB"),
        (with_params("[]"), 422, "action.params: expected keys"),
        ({"action": ACTION}, 422, "summary: this is required"),
        (ASK | {"summary": "a\0b"}, 422, "summary"),
        (ASK | {"sumary": "x"}, 422, "did you mean `summary`?"),
        (ASK | {"action": ACTION | {"kind": "Payment"}}, 422, "action.kind: use up to 64"),
        (ASK | {"action": ACTION | {"target": "a\0"}}, 422, "action.target"),
        (ASK | {"expires_in": 0}, 422, "expires_in"),
        (ASK | {"expires_in": 10**12}, 422, "expires_in"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_malformed_request_is_a_problem_and_records_nothing(bot, body, status, detail):
    size = log.size()
    assert detail in problem(bot.post("/gates", body), status)["detail"]
    assert log.size() == size


def test_a_malformed_address_is_a_problem(bot):
    bot.post("/gates", ASK)
    for path in ("/gates/x", "/gates/-1", "/gates/" + "9" * 30, "/runs/" + "9" * 30, "/nothing"):
        problem(bot.get(path), 404)
    for path in (
        "/gates/1?wait=-1",
        "/gates/1?wait=nan",
        "/gates?state=x",
        "/precedents?target=%00",
    ):
        problem(bot.get(path), 422)
    assert bot.get("/gates?state=&before=" + "9" * 30).status_code == 200


def test_a_run_over_the_api(bot, job, site, agent_with):
    job("echo x >> app.py").run()
    source = "title: Again\ngoal: x\nchecks: [{run: 'false'}]\nlimits: {attempts: 1, time: 1m}"
    submitted = bot.post("/runs", {"filename": "a.yaml", "source": source})
    assert (submitted.status_code, submitted.json()["state"]) == (201, "running")
    acts.work()
    run = bot.get("/runs/2").json()
    assert (run["id"], run["state"], run["limits"]["time"]) == ("2", "waiting", 60)
    [attempt] = run["nodes"][0]["attempts"]
    assert [(v["id"], v["verdict"]) for v in attempt["verdicts"]] == [(0, "pass"), (1, "fail")]
    assert [gate["action"]["kind"] for gate in run["gates"]] == ["escalation"]
    problem(agent_with(site.tokens["other"]).get("/runs/2"), 404)


def test_the_submitter_cannot_use_a_runs_gate(bot, job):
    gate = job("echo x >> app.py").run().gate
    acts.decide(gate.story.gate)
    problem(bot.post("/gates/1/redeem", {"action": gate.action.model_dump()}), 403)


def test_a_malformed_contract_records_nothing(bot, job):
    job("true")
    size = log.size()
    refused = bot.post("/runs", {"filename": "a.yaml", "source": "title: x\ngaol: y"})
    assert problem(refused, 422)["detail"] == "a.yaml:2: gaol: unknown key; did you mean `goal`?"
    problem(bot.post("/runs", {"filename": "a.md", "source": "label: bug\n\0"}), 422)
    problem(bot.post("/runs", {"filename": "a.md", "source": "x", "project": "nope"}), 404)
    assert log.size() == size


def test_a_report_and_a_new_rubric_are_only_for_the_runs_own_agent(job, bot, site, agent_with, ben):
    run = job("true", nodes={"a": {"goal": "x", "checks": [{"run": "true"}]}})
    other, body = agent_with(site.tokens["other"]), {"filename": "r.yaml", "source": "checks: []"}
    problem(other.get("/runs/1/report.md"), 404), problem(other.post("/runs/1/rubric", body), 404)
    problem(bot.post("/runs/1/rubric", body), 422)
    assert "| a did not run | It waits for a worker. |" in bot.get("/runs/1/report.md").text
    body["source"] = "checks: [{run: make test}]"
    assert bot.post("/runs/1/rubric", body).json()["state"] == "pending"
    assert "<code>make test</code> exits 0" in ben.get("/gates/1/").text
    assert "0 of 3 nodes" in ben.get("/runs/").text
    assert ben.get("/runs/1/?node=nope").status_code == 404
    assert bot.post(f"/runs/{run.submit().id}/rubric", body).json()["cause"] == "no_rubric"


@pytest.mark.sqlite
def test_what_a_run_is_using_cannot_be_redacted_and_an_ended_run_is_shown_without_it(job, bot, ben):
    nodes = {"a": writer("a", goal="Use hunter2", output={"word": "text"}), "b": writer("b")}
    scripts = graphs.scripts({"a": f"touch a.txt; {says(output={'word': 'hunter2'})}"})
    run = job(*scripts, title="About hunter2", goal="Mind hunter2", nodes=nodes).approve()

    def redact(text):
        digests = [found.digest for found in redactions.containing(text)]
        redactions.redact(digests, reason="A password", user=people.find("ana"))

    with pytest.raises(Refused, match="still using this"):
        redact('"word"')
    run.reject("Not with hunter2")
    for text in ("hunter2", "a.txt"):
        redact(text)
    pages = ["/runs/", "/runs/1/", "/runs/1/?node=a", "/runs/1/report.md", "/gates/1/", "/gates/2/"]
    for response in [bot.get("/runs/1"), *map(ben.get, pages)]:
        assert (response.status_code, "hunter2" in response.text) == (200, False)
