import re

import pytest

from ledger import agents, log, people, policies, policy_changes
from ledger.models import Token
from sayso.actions import Action
from tests.support import acts
from tests.support.pages import text

pytestmark = pytest.mark.usefixtures("verified")


@pytest.fixture
def ana(signed_in):
    return signed_in("ana")


def do(client, page, action, status=200, **form):
    return text(client.post(f"/settings/{page}/", {"do": action, **form}), status)


def token_in(page):
    return re.search(r"sayso_[\w-]{43}", page)[0]


def test_only_an_admin_changes_people_agents_policy_and_channels(signed_in):
    actions = {
        "people": "invite change deactivate reactivate reset add_team remove_team",
        "agents": "add change rotate revoke",
        "policy": "save",
        "notifications": "add test remove",
    }
    size = log.size()
    for client in (signed_in("ben"), signed_in("audrey")):
        for page, names in actions.items():
            for action in names.split():
                assert "Only an admin" in do(client, page, action, 403, name="bot", token="1")
    assert log.size() == size


def test_people_and_teams_are_changed_and_each_change_is_an_entry(ana):
    do(ana, "people", "add_team", team="Ops")
    do(ana, "people", "change", name="ben", role="admin", email="ben@example.com", teams="ops")
    assert log.latest("user.changed").data == people.describe(people.find("ben"))
    assert "ops · ben" in text(ana.get("/settings/people/"))
    for fields, message in (
        ({"email": "BEN@example.com"}, "ben has that e-mail address"),
        ({"email": "a@b.example\nBcc: x@b.example"}, "not an e-mail address"),
        ({"teams": "nobody"}, "no team named nobody"),
        ({"role": "king"}, "role must be"),
        ({"name": "ben"}, "already"),
    ):
        assert message in do(
            ana, "people", "invite", 422, **{"name": "dee", "role": "admin"} | fields
        )
    assert "lock you out" in do(ana, "people", "deactivate", 422, name="ana")


def test_a_token_is_rotated_with_an_hours_grace_and_revoked_at_once(ana, agent_with, later):
    old = token_in(do(ana, "agents", "add", name="till", owner="ben", kinds="payment, send"))
    assert agent_with(old).get("/gates").status_code == 200
    assert f"…{old[-4:]}issued just now · last used just now" in text(ana.get("/settings/agents/"))
    new = token_in(do(ana, "agents", "rotate", name="till"))

    def working():
        return [agent_with(token).get("/gates").status_code for token in (old, new)]

    assert working() == [200, 200]
    later(minutes=61)
    assert working() == [401, 200]
    do(ana, "agents", "revoke", name="till", token=Token.objects.latest("id").pk)
    assert working() == [401, 401]


def test_an_agent_stops_with_its_owner_until_it_has_another(ana, ben, bot):
    do(ana, "agents", "change", name="bot", owner="ben", kinds="send")
    assert token_in(do(ben, "agents", "rotate", name="bot"))
    assert "Give their 1 agent another owner" in do(ana, "people", "deactivate", name="ben")
    assert "owner is deactivated" in bot.get("/gates").json()["detail"]
    do(ana, "agents", "change", name="bot", owner="cy")
    assert (bot.get("/gates").status_code, agents.find("bot").kinds) == (200, [])


def test_a_policy_is_previewed_on_past_gates_before_it_is_saved(ana):
    read = Action(kind="read", target="secrets")
    acts.decide(acts.ask(read), "reject", reason="No"), acts.ask()
    source = "rules:\r\n- {name: reading, match: {kind: read}, effect: allow}\r\n"
    source += "- {name: many, match: {kind: deploy}, effect: ask, approvals: 4}\r\n"
    page = do(ana, "policy", "preview", source=source)
    for shown in (
        "+- {name: reading",
        "change the terms of 1 of 2 past gates. It would allow 1 that a person refused.",
        "Gate 1 read secrets rejected 1 approval → allowed by “reading”",
        "No past gate falls under “many”",
        "The quorum of “many” cannot be met: 3 people",
    ):
        assert shown in page
    assert policies.current().index is None
    assert "Saved" in do(ana, "policy", "save", source=source, base="")
    assert "meanwhile" in do(ana, "policy", "save", 409, source="rules: []", base="")
    mistake = do(ana, "policy", "preview", 422, source="rules:\n- {nme: typo}")
    assert ("policy:2:" in mistake, "{nme: typo}" in mistake) == (True, True)
    assert len(policies.current().policy.rules) == 2


@pytest.mark.sqlite
def test_a_long_policy_is_shown_as_replaced_only_if_it_differs_all_over():
    before = "".join(f"name: {n}\napprovals: 1\n" for n in range(3000))
    few = policy_changes.diff(before, before.replace("approvals: 1", "approvals: 2", 1))
    assert [row for row in few if row[0] in "+-"] == ["-approvals: 1", "+approvals: 2"]
    whole = policy_changes.diff(before, after := before.replace("approvals: 1", "approvals: 2"))
    assert [row[1:] for row in whole[1:]] == (before + after).splitlines()


def test_a_grant_is_given_from_a_gate_and_revoked(ben, signed_in):
    action = Action(kind="push", target="shop:agent/docs", params={"size": 5})
    gate = acts.ask(action)
    assert "agent=bot&amp;kind=push&amp;target=shop%3Aagent%2F%2A" in ben.get("/").text
    form = {"agent": "bot", "kind": "push", "target": "shop:agent/*", "lasts": "8h", "uses": "5"}
    form |= {"params": "size: {under: 10}", "reason": "Overnight"}
    for wrong, message in (
        ({"params": "size: {undr: 10}"}, "did you mean under?"),
        ({"lasts": "8"}, "with its unit"),
        ({"target": " "}, "Name the target"),
        ({"reason": ""}, "Write your reason"),
    ):
        assert message in do(ben, "grants", "give", 422, **form | wrong)
    do(signed_in("audrey"), "grants", "give", 403, **form)
    assert "ben lets bot push on shop:agent/*, with size under 10" in do(
        ben, "grants", "give", **form
    )
    index = log.latest("grant.given").index
    assert f"ben: by grant {index}" in text(ben.get(f"/gates/{gate}/"))
    do(ben, "grants", "revoke", grant=index)
    assert acts.state(gate) == "pending"


def test_insights_count_decisions_and_point_out_rubber_stamping(ben, later):
    assert "Nobody approved or rejected" in text(ben.get("/insights/"))
    acts.set_policy(
        "rules:\n- {name: mail, match: {kind: send}, effect: ask}\n"
        "- {name: rest, match: {}, effect: ask}"
    )
    quick = [acts.ask(key=f"m{n}") for n in range(10)]
    slow = [acts.ask(Action(kind="note", target=str(n))) for n in range(10)]
    acts.ask(key="unseen", expires_in=60)
    later(minutes=30)
    for gate in quick:
        acts.decide(gate, milliseconds=1000)
    for gate in slow:
        acts.decide(gate, by="cy", milliseconds=30_000)
    acts.decide(acts.ask(key="no"), "reject", by="ana", reason="No")
    assert "rubber-stamped" not in text(ben.get("/insights/"))
    for number in range(10):
        acts.decide(acts.ask(key=f"b{number}"), bulk=True)
    acts.state(21)
    page = text(ben.get("/insights/?days=7"))
    assert "“mail” is being rubber-stamped. People approved 20 of 21, and 20 of those" in page
    assert "“rest” is" not in page
    for shown in ("Decisions311 gate expired", "Approved97%", "cy 10 100% 30 min30 s5 min"):
        assert shown in page


@pytest.mark.postgres
def test_insights_show_first_attempts_and_cost(job, ben):
    run = job("echo $SAYSO_ATTEMPT > n", checks=[{"run": "grep -q 2 n"}]).run()
    run.history.run.nodes.update(used={"cost": 1.5})
    run.submit(title="Again", checks=[{"run": "true"}]).run()
    page = text(ben.get("/insights/"))
    for shown in ("First attempt passed50%", "shop1 of 2", "Do it$1.50", "1 run reported no cost"):
        assert shown in page
