from datetime import timedelta

import pytest

from ledger import audit, gates, grant_changes, grants, people, stories
from ledger.gates import Requester
from sayso.actions import Action
from sayso.errors import BadInput, Forbidden, LedgerBroken, Refused
from sayso.moves import Granted, Redeemed
from tests.support import acts, files
from tests.support.acts import ask, decide, grant, redeem, refusal, rule, set_policy, state

pytestmark = pytest.mark.usefixtures("site")


def push(target, **params):
    return Action(kind="push", target=target, params=params)


def forge(gate, index, by="user:ben"):
    """What a worker's database role could write."""
    with stories.moving(gate) as moment:
        granted = Granted(grant=index, by=by, until=moment.now + timedelta(days=1))
        stories.record(moment, "gate.granted", "sayso", data=granted)


def test_a_grant_approves_what_it_matches_so_many_times(verified):
    waiting = ask(push("shop:agent/0"))
    index = grant(kind="push", target="shop:agent/*", uses=3)
    others = [ask(push(f"shop:agent/{n}")) for n in (1, 2, 3)]
    assert [state(gate) for gate in (waiting, *others)] == ["approved"] * 3 + ["pending"]
    assert state(ask(push("shop:other"))) == "pending"
    redeem(waiting, push("shop:agent/0")), redeem(others[0], push("shop:agent/1"))
    gates.withdraw(others[1], actor="agent:bot")
    assert grants.load([index])[index].used == 2
    redeem(ask(push("shop:agent/4")), push("shop:agent/4"))
    assert state(ask(push("shop:agent/5"))) == "pending"
    assert files.verify(files.receipt(waiting)).told.story.redeemed.grants == [index]


def test_it_names_one_requester_and_can_bound_an_amount(verified):
    set_policy(
        "rules: [{name: r, match: {params: {amount: {under: 99}}}, effect: ask, risk: routine}]"
    )
    grant(kind="payment", params={"amount": {"at_most": 20}})

    def pay(amount, **options):
        return state(ask(Action(kind="payment", target="o", params={"amount": amount}), **options))

    assert [pay("20"), pay("20.01"), pay("2,0"), pay("-500")] == ["approved"] + ["pending"] * 3
    assert pay("1", by=Requester("agent:other", "other", None)) == "pending"


@pytest.mark.parametrize(
    "action",
    [
        *map(push, ["shop:main", "origin/Master", "x:refs/heads/release/1.2", "shop:stable"]),
        push("origin", branch="main"),
        push("a", refspec="HEAD:main"),
        push("b", branches=["x", "main"]),
        push("c", command="git push -f origin HEAD:main; ls"),
        Action(kind="commit", target="shop:main"),
        Action(kind="merge", target="shop:agent/1"),
        Action(kind="deploy", target="staging"),
        Action(kind="access", target="shop:example.com"),
        Action(kind="command", target="ls", params={"argv": ["rm", "-r", "x"]}),
    ],
    ids=lambda action: f"{action.kind} {action.target}",
)
def test_what_no_grant_covers_even_on_a_workers_word(action):
    set_policy("protected_branches: [stable]")
    index, gate = grant(), ask(action)
    assert state(gate) == "pending"
    forge(gate, index)
    assert refusal(gate, action) == "pending"


def test_it_counts_as_one_approval_by_its_giver_under_the_same_rules(verified):
    acts.team("ops", "ana", "ben")
    rule("effect: ask, independent: true, team: ops")
    grant(by="ana"), grant(by="cy")
    gate = ask()
    assert state(gate) == "pending"
    rule("effect: ask, approvals: 3")
    grant(by="cy")
    assert stories.load(gate).approvals.keys() == {"user:ana", "user:cy"}
    with pytest.raises(Refused, match="Your grant has approved"):
        decide(gate, by="cy")
    decide(gate), redeem(gate)


@pytest.mark.parametrize("end", ["revoked", "expired", "giver left"])
def test_when_it_ends_its_unspent_approvals_go_back_to_people(end, later, verified):
    index, gate = grant(seconds=600), ask()
    if end == "revoked":
        with pytest.raises(Forbidden):
            grant_changes.revoke(index, user=people.find("cy"))
        grant_changes.revoke(index, user=people.find("ana"))
    elif end == "expired":
        later(seconds=601)
    else:
        for active in (False, True):
            people.change_user("ben", active=active, actor="operator")
    assert (refusal(gate), state(ask(key="next"))) == ("pending", "pending")
    forge(gate, index)
    assert refusal(gate) == "pending"


def test_uses_are_counted_at_redemption_and_again_by_the_verifier():
    index = grant(uses=1)
    first, second, third = ask(key="a"), ask(key="b"), ask(key="c")
    forge(second, index), forge(third, index, by="user:cy")
    assert refusal(third) == "pending"
    redeem(first)
    assert refusal(second) == "pending"
    with stories.moving(second) as moment:
        redeemed = Redeemed(digest=acts.MAIL.digest, policy=None, grants=[index])
        stories.record(moment, "gate.redeemed", "agent:bot", data=redeemed)
    with pytest.raises(LedgerBroken, match=f"redeems gate {second} without authority"):
        audit.verify()


def test_it_does_not_undo_a_persons_no(verified, later):
    amended = ask(wrong := push("x", size=900), editable=["size"])
    acts.amend(amended, {"size": 90})
    decide(deferred := ask(push("y")), "defer", by="cy", reason="Wait")
    later(hours=5)
    grant()
    first, twin = ask(key="a"), ask(key="b")
    acts.revoke(first, by="cy")
    again = [twin, deferred, ask(key="c"), ask(wrong, key="d")]
    assert [state(gate) for gate in again] == ["pending"] * 4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "merge"}, "No grant can cover `merge`"),
        ({"kind": "payment"}, "high-risk"),
        ({"uses": 0}, "from 1 to"),
        ({"seconds": 31 * 86400}, "at most 30 days"),
    ],
)
def test_one_that_could_never_be_used_is_refused(fields, message):
    with pytest.raises(BadInput, match=message):
        grant(**fields)
