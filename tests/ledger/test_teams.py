"""Quorums, teams, and what time and changes of people do to a gate."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from threading import Barrier

import pytest
from django.db import connection

from ledger import exports, gates, log, people, records, remarks, reviewers, stories
from ledger.models import Gate
from sayso.actions import Brief
from sayso.errors import BadInput, Forbidden, Refused
from sayso.moves import Reassessed
from sayso.rules import Terms
from tests.support.acts import BOT, ask, decide, redeem, refusal, revoke, rule, state, team

pytestmark = pytest.mark.usefixtures("verified")


def change(name, **fields):
    people.change_user(name, **fields, actor="operator")


def needed_by(gate):
    names = ("ana", "audrey", "ben", "cy")
    return [n for n in names if reviewers.waiting_for(people.find(n)).filter(pk=gate).exists()]


def view(gate):
    return records.of(gates.present(gate)).view("")


def moves(gate):
    return [entry.type.removeprefix("gate.") for entry in gates.present(gate).entries[1:]]


def at_once(*calls):
    """Each one's answer, or the cause of its refusal."""
    start = Barrier(len(calls))

    def attempt(call):
        start.wait()
        try:
            return call().state
        except Refused as error:
            return f"refused: {error.cause}"
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return sorted(pool.map(attempt, calls))


@pytest.mark.parametrize("pair", [("ana", "ben"), ("cy", "ana"), ("ben", "cy")])
def test_any_two_of_three_reach_the_quorum_even_at_once(pair):
    rule("effect: ask, approvals: 2")
    gate = ask()
    assert at_once(*(lambda n=n: decide(gate, by=n) for n in pair)) == ["approved", "pending"]
    redeem(gate)


def test_the_largest_quorum_can_be_met_by_people_with_the_longest_names():
    names = [sha256(bytes([number])).hexdigest() for number in range(100)]
    users = [people.add_user(name, "approver", None, actor="operator") for name in names]
    rule("effect: ask, approvals: 100")
    gate = ask()
    for name in names[:-1]:
        decide(gate, by=name)
    assert [reviewers.waiting_for(user).count() for user in users[-2:]] == [0, 1]
    assert decide(gate, by=names[-1]).state == "approved"


def test_one_person_in_two_teams_and_two_tabs_counts_once(later):
    team("ops", "ben", "cy"), team("oncall", "ben")
    rule("effect: ask, approvals: 2, team: ops, escalate: {after: 1h, to: oncall}")
    gate = ask()
    later(hours=2)
    assert at_once(*[lambda: decide(gate)] * 2) == ["pending", "refused: not_counted"]
    assert refusal(gate) == "pending"


def test_only_the_named_team_decides_but_an_admin_can_say_no():
    team("ops", "ben")
    rule("effect: ask, team: ops")
    gate = ask()
    assert needed_by(gate) == ["ben"]
    for decision in ("approve", "reject", "defer"):
        with pytest.raises(Forbidden, match="for the team ops"):
            decide(gate, decision, by="cy", reason="Mine now")
    with pytest.raises(Refused, match="for the team ops"):
        decide(gate, by="ana")
    assert decide(gate, "reject", by="ana", reason="No").state == "rejected"


def test_a_worker_cannot_open_a_gate_to_another_team():
    team("ops", "ben")
    rule("effect: ask, team: ops")
    gate = ask()
    with stories.moving(gate) as moment:
        forged = Reassessed(terms=Terms(), policy=None)
        stories.record(moment, "gate.reassessed", "sayso", data=forged)
    assert decide(gate, by="cy").state == "approved"
    assert refusal(gate) == "pending"


@pytest.mark.parametrize("fields", [{"active": False}, {"teams": []}, {"role": "auditor"}])
def test_someone_who_leaves_takes_their_unspent_approvals_with_them(fields):
    team("ops", "ben", "cy")
    rule("effect: ask, team: ops")
    decide(spent := ask(key="a")), redeem(spent), decide(gate := ask(key="b"))
    change("ben", **fields)
    assert refusal(gate) == "pending"
    change("ben", active=True, teams=["ops"], role="approver")
    assert (state(gate), needed_by(gate)) == ("pending", ["ben", "cy"])


def test_a_quorum_that_cannot_be_met_is_reported_at_once_and_until_it_can():
    team("ops", "ana", "ben")
    rule("effect: ask, team: ops, approvals: 2, independent: true")
    gate = ask()
    assert "needs 2 independent approvals from ops, and 1 person could approve" in view(gate).why
    assert Gate.objects.get(follow_up=True).pk == gate
    change("cy", teams=["ops"])
    assert (view(gate).why, Gate.objects.filter(follow_up=True).exists()) == (None, False)


def test_a_reminder_then_escalation_then_expiry_which_never_approves(later):
    team("ops", "ben"), team("oncall", "cy")
    rule("effect: ask, team: ops, remind: 1h, escalate: {after: 2h, to: oncall}, expires: 3h")
    gate, other = ask(key="a", expires_in=86400), ask(key="b")
    later(minutes=61)
    assert (moves(gate), needed_by(gate)) == (["reminded"], ["ben"])
    later(minutes=60)
    assert (moves(gate), needed_by(gate)) == (["reminded", "escalated"], ["ben", "cy"])
    decide(other, by="cy"), redeem(other)
    later(minutes=60)
    assert (moves(gate)[-1], refusal(gate)) == ("expired", "expired")


def test_nobody_is_called_to_a_gate_that_expired_while_the_server_was_down(later):
    gate = ask()
    later(days=2)
    assert moves(gate) == ["expired"]


def test_a_rule_can_require_a_brief():
    rule("effect: ask, brief: true")
    for brief in (None, Brief(recommendation="approve")):
        with pytest.raises(BadInput, match="needs a `brief`"):
            ask(brief=brief)
    assert ask(brief=Brief(reasoning="It is due")) == 1


def test_an_approval_can_be_revoked_until_it_is_redeemed():
    decide(gate := ask(key="a")), decide(spent := ask(key="b")), redeem(spent)
    with pytest.raises(BadInput, match="Write a reason"):
        revoke(gate, reason=" ")
    assert revoke(gate, by="cy").state == refusal(gate) == "revoked"
    assert [(d.decision, d.by) for d in view(gate).decisions][-1] == ("revoke", "cy")
    with pytest.raises(Refused, match="redeemed"):
        revoke(spent)


def test_a_revocation_and_a_redemption_at_once_have_one_winner():
    decide(gate := ask())
    assert at_once(lambda: revoke(gate), lambda: redeem(gate)) in (
        ["redeemed", "refused: redeemed"],
        ["refused: revoked", "revoked"],
    )


def test_a_person_takes_back_only_their_own_approval():
    rule("effect: ask, approvals: 2")
    decide(gate := ask())
    with pytest.raises(Refused, match="no approval of yours"):
        revoke(gate, by="cy", own=True)
    decide(gate, by="cy")
    # The quorum came between his reading the page and his pressing the button.
    assert revoke(gate, own=True).state == refusal(gate) == "pending"
    assert decide(gate).state == "approved"


def test_a_claim_takes_a_gate_off_the_others_lists_until_its_holder_is_done():
    rule("effect: ask, approvals: 2")
    gate, ben, cy = ask(), people.find("ben"), people.find("cy")
    remarks.assign(gate, "user:ben", user=ben, seen=None)
    assert needed_by(gate) == ["ben"]
    with pytest.raises(Refused, match="ben got gate 1"):
        remarks.assign(gate, "user:cy", user=cy, seen=None)
    with pytest.raises(BadInput, match="would count"):
        remarks.assign(gate, "user:audrey", user=cy, seen="user:ben")
    decide(gate)
    assert needed_by(gate) == ["ana", "cy"]
    remarks.assign(gate, "user:cy", user=ben, seen=None)
    change("cy", active=False)
    assert needed_by(gate) == ["ana"]


def test_comments_stay_among_reviewers():
    gate, ben = ask(), people.find("ben")
    remarks.comment(gate, "Is this bot sound?", user=ben)
    decide(gate, "reject", reason="No")
    remarks.comment(gate, "It was not", user=ben)
    with pytest.raises(Forbidden):
        remarks.comment(gate, "Hello", user=people.find("audrey"))
    told = [blob.open() for blob in exports.receipt(gate).blobs]
    assert b"sound" not in b"".join(told) + view(gate).model_dump_json().encode()
    assert stories.load(gate).last_move.type == "gate.decided"


def test_an_unused_approval_and_an_unknown_outcome_are_brought_to_notice(later):
    unused, silent, late, reported = (decide(ask(key=key)).gate for key in "abcd")
    decide(mute := ask(key="e", reports=False)), redeem(mute)
    redeem(silent), redeem(late), redeem(reported)
    gates.report_outcome(reported, "succeeded", "", actor=BOT.actor)
    later(minutes=61)
    gates.catch_up()

    def flagged():
        return {str(gate.pk) for gate in Gate.objects.filter(follow_up=True)}

    assert (flagged(), view(silent).outcome.status) == ({unused, silent, late}, "unknown")
    gates.report_outcome(late, "failed", "Timed out", actor=BOT.actor)
    remarks.note(int(unused), "The agent was restarted", user=people.find("cy"))
    assert (flagged(), view(late).outcome.detail) == ({silent}, "Timed out")


def test_the_last_admin_stays_and_a_team_that_a_rule_names_does_too():
    size = log.size()
    for fields in ({"active": False}, {"role": "approver"}):
        with pytest.raises(BadInput, match="only admin"):
            change("ana", **fields)
    with pytest.raises(BadInput, match="no team named ops"):
        rule("effect: ask, team: ops")
    assert (log.size(), people.find("ana").is_admin) == (size, True)
    team("ops", "ben")
    rule("effect: ask, team: ops")
    with pytest.raises(BadInput, match="A rule names"):
        people.remove_team("ops", actor="operator")
    rule("effect: ask")
    people.remove_team("ops", actor="operator")
    assert people.describe(people.find("ben"))["teams"] == []
