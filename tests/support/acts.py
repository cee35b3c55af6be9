"""What agents, people and workers do, in this process."""

import pytest

from ledger import decisions, gates, people, policy_changes, stories
from ledger.gates import Requester
from sayso.actions import Action, GateRequest
from sayso.errors import Refused
from sayso.matching import Match
from workers import jobs, leases, sweep
from workers.models import JOBS

BOT = Requester("agent:bot", "bot", "user:ana")
MAIL = Action(kind="send", target="mail/ops", params={"subject": "Hello"})


def ask(action=MAIL, by=BOT, key=None, **fields):
    request = GateRequest(action=action, summary=fields.pop("summary", "Send a note"), **fields)
    return int(gates.open_gate(request, by=by, key=key)[0].gate)


def decide(gate, decision="approve", by="ben", **fields):
    return decisions.decide(int(gate), decision, **_shown(gate, by) | fields)


def amend(gate, changes, by="ben", **fields):
    """Returns the successor."""
    return int(decisions.amend(int(gate), changes, **_shown(gate, by), **fields).gate)


def revoke(gate, by="ben", reason="On second thoughts", **fields):
    return decisions.revoke(int(gate), **_shown(gate, by), reason=reason, **fields)


def grant(by="ben", agent="bot", uses=5, seconds=3600, assertion=None, **match):
    scope = {"agent": agent, "match": Match(**match), "uses": uses, "seconds": seconds}
    return decisions.give_grant(
        user=people.find(by), reason="Routine work", assertion=assertion, **scope
    )


def team(name, *members):
    people.add_team(name, actor="operator")
    for member in members:
        teams = [name, *people.describe(people.find(member))["teams"]]
        people.change_user(member, teams=teams, actor="operator")


def _shown(gate, by):
    return {"user": people.find(by), "digest": stories.load(gate).digest}


def redeem(gate, action=MAIL, **options):
    return gates.redeem(gate, action, **{"actor": BOT.actor, **options})


def refusal(gate, action=MAIL, **options):
    """The cause for which it cannot be redeemed."""
    with pytest.raises(Refused) as refused:
        redeem(gate, action, **options)
    return refused.value.cause


def rule(terms, kind="send"):
    set_policy(f"rules: [{{name: r, match: {{kind: {kind}}}, {terms}}}]")


def state(gate):
    return gates.present(gate).state


def set_policy(text):
    policy_changes.set_policy("policy.yaml", text, actor="operator")


def work(most=50):
    """Do what a worker would if every message were lost: sweep, then take a job that is due."""
    for _ in range(most):
        sweep.sweep()
        due = [(kind, job.pk) for kind, model in JOBS.items() for job in leases.claimable(model)]
        if not due:
            return
        jobs.do(*due[0])
