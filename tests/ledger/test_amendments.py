import pytest

from ledger import log, stories
from sayso.actions import Action
from sayso.errors import BadInput, Forbidden, Refused
from tests.support.acts import amend, ask, decide, grant, redeem, refusal, set_policy, state, team

pytestmark = pytest.mark.usefixtures("verified")
POLICY = """
rules:
  - {name: huge, match: {kind: refund, params: {amount: {over: 9000}}}, effect: deny}
  - {name: big, match: {params: {amount: {over: 1000}}}, effect: ask, approvals: 3}
  - {name: small, match: {kind: refund}, effect: ask, approvals: 2}
"""


def refund(amount):
    return Action(kind="refund", target="orders/1", params={"amount": amount, "to": "card"})


@pytest.fixture
def gate(site):
    set_policy(POLICY)
    return ask(refund("500"), editable=["amount"])


def test_the_amended_action_starts_afresh_and_the_original_is_dead(gate):
    decide(gate, by="ana")
    successor = amend(gate, {"amount": "50"})
    story = stories.load(successor)
    assert (story.approvals, story.digest) == ({}, refund("50").digest)
    assert story.expires_at == stories.load(gate).expires_at
    decide(successor), decide(successor, by="cy")
    assert refusal(gate, refund("500")) == "superseded"
    assert refusal(successor, refund("500")) == "action_changed"
    redeem(successor, refund("50"))
    with pytest.raises(Refused, match=f"Gate {successor} has the amended action"):
        decide(gate)


def test_an_edit_cannot_dodge_policy(gate):
    size = log.size()
    with pytest.raises(BadInput, match="“huge” would deny"):
        amend(gate, {"amount": "9001"})
    with pytest.raises(BadInput, match="“huge” would deny"):
        amend(gate, {"amount": "5,000"})
    assert (state(gate), log.size()) == ("pending", size)
    assert stories.load(amend(gate, {"amount": "5000"})).needed == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"to": "me"}, "did not mark `to`"),
        ({"amount": "500"}, "Nothing was changed"),
        ({"amount": 2**60}, "not usable"),
    ],
)
def test_only_a_real_change_to_a_marked_field_is_taken(gate, changes, message):
    with pytest.raises(BadInput, match=message):
        amend(gate, changes)


def test_an_agent_that_restarts_finds_its_way_to_the_amendment(gate):
    latest = amend(amend(gate, {"amount": "50"}), {"amount": "5"})
    assert ask(refund("500")) == gate
    decide(latest, "reject", reason="No")
    assert ask(refund("500")) > latest


def test_only_the_team_amends_and_no_grant_covers_the_result(site):
    team("ops", "ben")
    set_policy("rules: [{name: r, match: {}, effect: ask, team: ops}]")
    gate = ask(refund("500"), editable=["amount"])
    grant(params={"amount": {"under": 100}})
    with pytest.raises(Forbidden):
        amend(gate, {"amount": "5"}, by="cy")
    with pytest.raises(Refused, match="for the team ops"):
        amend(gate, {"amount": "5"}, by="ana")
    assert state(amend(gate, {"amount": "5"})) == "pending"


def test_an_amendment_dodges_no_brief_and_restarts_no_escalation(site, later):
    team("ops", "ben"), team("oncall", "cy")
    terms = "effect: ask, team: ops, escalate: {after: 1h, to: oncall}"
    big = "{name: big, match: {params: {amount: {over: 1000}}}, effect: ask, brief: true}"
    set_policy(f"rules: [{big}, {{name: r, match: {{}}, {terms}}}]")
    gate = ask(refund("500"), editable=["amount"])
    with pytest.raises(BadInput, match="needs a `brief`"):
        amend(gate, {"amount": "5000"})
    later(minutes=61)
    assert decide(amend(gate, {"amount": "5"}, by="cy"), by="cy").state == "approved"
