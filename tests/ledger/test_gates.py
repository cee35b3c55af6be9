from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from ledger import audit, gates, log, records, stories
from ledger.gates import Requester
from ledger.models import Decision, Entry, Gate
from sayso.actions import Action, GateRequest
from sayso.errors import BadInput, Forbidden, LedgerBroken, Refused
from sayso.moves import Assessed
from sayso.rules import Terms
from tests.support.acts import MAIL, ask, decide, redeem, refusal, rule, set_policy, state

pytestmark = pytest.mark.usefixtures("site")
READ = Action(kind="read", target="docs")
REFUND = Action(kind="payment", target="orders/1", params={"amount": "5.00"})


@pytest.fixture
def later(time_machine):
    return lambda **delta: time_machine.move_to(timezone.now() + timedelta(**delta))


def test_an_approval_is_redeemed_once_and_its_outcome_recorded():
    gate = ask()
    assert refusal(gate) == "pending"
    decide(gate, reason="Expected")
    assert redeem(gate).state == "redeemed"
    assert refusal(gate) == "redeemed"
    gates.report_outcome(gate, "succeeded", "sent", actor="agent:bot")
    types = [entry.type for entry in stories.load(gate).entries]
    assert types == ["gate.opened", "gate.decided", "gate.redeemed", "gate.outcome"]
    audit.verify()


@pytest.mark.parametrize(
    "change", [{"params": {"subject": "Hullo"}}, {"target": "x"}, {"kind": "x"}]
)
def test_a_changed_action_cannot_be_redeemed(change):
    decide(gate := ask())
    assert refusal(gate, Action(**MAIL.model_dump() | change)) == "action_changed"
    assert redeem(gate).state == "redeemed"


def test_only_the_requester_can_redeem():
    decide(gate := ask())
    with pytest.raises(Forbidden):
        redeem(gate, actor="agent:other")


def test_one_approval_releases_one_gate():
    first, second = ask(key="a"), ask(key="b")
    decide(first)
    assert refusal(second) == "pending"


def test_only_the_same_key_gets_the_first_answer_again():
    decide(gate := ask())
    redeem(gate, key="k")
    size = log.size()
    assert redeem(gate, key="k").state == "redeemed"
    assert [refusal(gate, key="other"), refusal(gate)] == ["redeemed", "redeemed"]
    assert refusal(gate, READ, key="k") == "action_changed"
    assert log.size() == size


def test_asking_again_finds_the_open_gate():
    assert ask() == ask() != ask(by=Requester("agent:other", "other", None))
    decide(first := ask(), "reject", reason="No")
    assert ask() != first


def test_a_key_finds_its_gate_for_good_and_only_for_the_same_action():
    decide(gate := ask(key="k"), "reject", reason="No")
    assert ask(key="k") == gate
    with pytest.raises(Refused, match="another action"):
        ask(READ, key="k")


def test_setting_the_state_by_sql_redeems_nothing(site):
    gate = ask()
    site.sql("UPDATE ledger_gate SET state = 'approved', approvals = 1")
    assert refusal(gate) == "pending"
    with pytest.raises(LedgerBroken, match="Gate 1 has state 'approved'"):
        audit.verify()


def test_a_spent_approval_is_not_revived_by_sql(site):
    decide(gate := ask())
    redeem(gate)
    site.sql("UPDATE ledger_gate SET state = 'approved'")
    site.tamper("ledger_redemption", "DELETE FROM ledger_redemption")
    assert refusal(gate) == "redeemed"


def test_unsigned_terms_that_allow_the_action_redeem_nothing():
    gate = ask()
    with stories.moving(gate) as moment:
        forged = Assessed(terms=Terms(effect="allow"), policy=None)
        stories.record(moment, "gate.reassessed", "sayso", data=forged)
    assert (state(gate), refusal(gate)) == ("allowed", "pending")


def test_unsigned_terms_cannot_stretch_an_approval(later):
    decide(gate := ask())
    with stories.moving(gate) as moment:
        forged = Assessed(terms=Terms(valid_for=10**6), policy=None)
        stories.record(moment, "gate.reassessed", "sayso", data=forged)
    later(hours=2)
    assert (state(gate), refusal(gate)) == ("approved", "expired")


@pytest.mark.parametrize("resigned", ["copied", "stripped"])
def test_a_decision_cannot_be_replayed_onto_another_gate(site, resigned):
    first, second = ask(key="a"), ask(key="b")
    real = decide(first).entries[-1]
    row = Entry.objects.get(pk=real.index)
    leaf = row.leaf.replace(f'"gate":"{first}"', f'"gate":"{second}"')
    leaf = leaf.replace(f'"index":{real.index}', f'"index":{real.index + 1}')
    leaf = leaf.replace(f'"opened":{real.index - 2}', f'"opened":{real.index - 1}')
    if resigned == "stripped":
        leaf = leaf.replace(f'"signature":"{real.signature}",', "")
    row.index, row.gate, row.leaf = real.index + 1, str(second), leaf
    row.save(force_insert=True)
    with pytest.raises(LedgerBroken, match="not signed"):
        redeem(second)


def test_policy_allows_and_denies_without_asking():
    set_policy(
        "rules: [{name: r, match: {kind: read}, effect: allow},"
        " {name: d, match: {kind: send}, effect: deny}]"
    )
    assert redeem(ask(READ), READ).state == "redeemed"
    gate = ask()
    assert refusal(gate) == "denied"
    with pytest.raises(Refused, match="denied"):
        decide(gate)


def test_a_quorum_is_of_distinct_independent_people():
    rule("effect: ask, approvals: 2, independent: true")
    gate = ask()
    assert decide(gate, by="ben").state == "pending"
    for person, why in (("ben", "already"), ("ana", "independent")):
        with pytest.raises(Refused, match=why):
            decide(gate, by=person)
    assert refusal(gate) == "pending"
    assert decide(gate, by="cy").state == "approved"
    redeem(gate)


def test_one_rejection_settles_it():
    rule("effect: ask, approvals: 2")
    decide(gate := ask())
    decide(gate, "reject", by="cy", reason="No")
    assert refusal(gate) == "rejected"


def test_a_stricter_policy_applies_to_what_is_approved_already():
    decide(gate := ask())
    rule("effect: ask, approvals: 2")
    assert refusal(gate) == "pending"
    decide(gate, by="cy")
    rule("effect: deny")
    assert refusal(gate) == "denied"
    audit.verify()


def test_an_allowed_gate_needs_a_person_once_its_rule_is_gone():
    rule("effect: allow", "read")
    gate = ask(READ)
    set_policy("rules: []")
    assert refusal(gate, READ) == "pending"


def test_a_gate_expires_and_a_late_answer_does_not_revive_it(later):
    gate = ask(expires_in=60)
    later(seconds=60)
    with pytest.raises(Refused, match="expired"):
        decide(gate)
    assert Gate.objects.get().state == "expired"
    assert not Decision.objects.exists()


@pytest.mark.parametrize(
    ("terms", "minutes"), [("effect: ask", 60), ("effect: ask, valid_for: 5m", 5)]
)
def test_an_approval_lasts_from_when_it_was_given(later, terms, minutes):
    rule(terms)
    gate = ask(expires_in=3600)
    later(minutes=59)
    decide(gate)
    later(minutes=minutes - 1)
    assert state(gate) == "approved"
    later(minutes=1)
    assert refusal(gate) == "expired"


def test_a_deferred_gate_comes_back_by_itself(later):
    gate = ask()
    decide(gate, "defer", reason="After lunch", until=timezone.now() + timedelta(hours=1))
    assert refusal(gate) == "deferred"
    later(hours=1)
    gates.catch_up()
    assert Gate.objects.get().state == "pending"


def test_a_deferral_ends_before_the_gate_expires():
    story = decide(ask(expires_in=600), "defer", reason="Later")
    assert story.expires_at - story.resumes_at > timedelta(minutes=4)


@pytest.mark.parametrize("decision", ["reject", "defer"])
def test_only_an_approval_may_go_without_a_written_reason(decision):
    gate = ask()
    with pytest.raises(BadInput, match="Write a reason"):
        decide(gate, decision, reason=" \n")
    [recorded] = records.of(decide(gate)).decisions
    assert (recorded.reason, recorded.preset) == ("Looks right", True)


def test_a_high_risk_approval_needs_a_reason_and_a_confirmation():
    gate = ask(REFUND)
    for partial in ({"confirmed": True}, {"reason": "Charged twice"}):
        with pytest.raises(BadInput, match="high-risk"):
            decide(gate, **partial)
    assert decide(gate, reason="Charged twice", confirmed=True).state == "approved"


def test_a_decision_is_bound_to_the_digest_that_was_shown():
    with pytest.raises(Refused, match="not the action"):
        decide(ask(), digest=READ.digest)


def test_an_auditor_cannot_decide():
    with pytest.raises(Forbidden):
        decide(ask(), by="audrey")


def test_a_withdrawn_approval_cannot_be_redeemed():
    decide(gate := ask())
    gates.withdraw(gate, actor="agent:bot")
    assert refusal(gate) == "withdrawn"


def test_an_outcome_needs_a_redemption_and_is_final():
    decide(gate := ask())
    with pytest.raises(Refused, match="approved"):
        gates.report_outcome(gate, "succeeded", "", actor="agent:bot")
    redeem(gate)
    for _ in range(2):
        assert gates.report_outcome(gate, "failed", "", actor="agent:bot").outcome == "failed"
    with pytest.raises(Refused, match="already"):
        gates.report_outcome(gate, "succeeded", "", actor="agent:bot")


def test_a_move_that_fails_midway_records_nothing(site):
    gate, size = ask(), log.size()
    site.sql("ALTER TABLE ledger_decision RENAME TO elsewhere")
    with pytest.raises(Exception, match="ledger_decision"):
        decide(gate)
    assert (log.size(), Gate.objects.get().state) == (size, "pending")


def test_racing_people_settle_a_gate_once():
    gate = ask()

    def race(person):
        try:
            return decide(
                gate, "approve" if person == "ben" else "reject", person, reason="x"
            ).state
        except Refused:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert list(filter(None, pool.map(race, ["ana", "ben", "cy"]))) == [state(gate)]


def test_an_agent_can_have_only_so_many_open_gates(site, monkeypatch, later):
    monkeypatch.setattr(gates, "MOST_OPEN", 3)
    first, _, _ = ask(key="a"), ask(key="b", expires_in=60), decide(ask(key="c"))
    size = log.size()
    with pytest.raises(Refused, match="3 open gates, which is the limit"):
        ask(key="d")
    assert (ask(key="a"), log.size()) == (first, size)
    ask(by=Requester("agent:other", "other", None))
    ours = Requester("run:1", "bot", None)
    for key in "abcd":
        gates.open_gate(GateRequest(action=MAIL, summary="s"), by=ours, key=key, origin="run:1")
    gates.withdraw(first, actor="agent:bot")
    later(minutes=2)
    ask(key="d"), ask(key="e")
    with pytest.raises(Refused, match="limit"):
        ask(key="f")
