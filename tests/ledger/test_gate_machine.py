"""Any sequence of moves is accepted or refused, and leaves each gate, just as a model says."""

import json
import os
import shutil
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ledger import audit, gates, grant_changes, halts, people
from ledger.gates import Requester
from ledger.models import Gate
from sayso.actions import Action
from sayso.errors import BadInput, Forbidden, Refused
from tests.support import acts, files
from tests.support.gate_model import OWNER, WAITING, Model, Person, Rule

_EXAMPLES = int(os.environ.get("GATE_EXAMPLES", 25))


def mostly(usual, *others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


NAMES = st.sampled_from(["ben", "cy", OWNER, "ben", "cy", OWNER, "audrey"])
AGENTS, KINDS = mostly("bot", "other"), st.sampled_from(["send", "read", "send", "payment"])
AMOUNTS, PLACES, RARELY = st.sampled_from(range(4)), st.sampled_from(range(6)), mostly(False, True)
USUALLY = mostly(True, False)
# Every span is a multiple of the shortest, so moves often fall on the very instant of an expiry.
SPANS, DELAYS = st.sampled_from([120, 60, 30]), mostly(0, 30, 60)
RULES = st.sampled_from([Rule("allow"), Rule("deny")]) | st.builds(
    Rule, st.just("ask"), st.sampled_from([2, 1, 2, 3]), st.booleans(), RARELY, SPANS
)


def action_of(kind, amount):
    return Action(kind=kind, target="shop", params={"amount": amount})


class Gates(RuleBasedStateMachine):
    def __init__(self, clock, seen):
        super().__init__()
        self.seen = seen
        self.model, self.clock, self.start, self.grants = Model(), clock, timezone.now(), []

    def agree(self, name, expected, move):
        try:
            result, refusal = move(), None
        except (BadInput, Forbidden, Refused) as error:
            result, refusal = None, error
        assert (refusal is None) == expected, refusal
        self.seen[f"{name} {'accepted' if expected else 'refused'}"] += 1
        return result

    def pick(self, place, delay=0):
        """As a rule one that is open. After a delay, it is the move that finds what time did."""
        if place < 4 and not any(gate.open for gate in self.model.gates):
            self.ask("bot", ("send", "read")[place % 2], len(self.model.gates), 120)
        newest = self.model.gates[::-1]
        among = [gate for gate in newest if gate.open] if place < 4 else []
        gate = among[place % len(among)] if among else newest[place % 4 % len(newest)]
        self.wait(delay)
        return gate, self.model.gates.index(gate) + 1

    def push_on(self, gate, number):
        """Everyone approves until it is enough, or few sequences would come so far."""
        for name in ("ben", "cy", OWNER):
            if gate.state in WAITING:
                self._decide(gate, number, name, "approve")

    def at(self, minutes):
        return self.start + timedelta(minutes=minutes)

    @initialize(rules=st.dictionaries(KINDS, RULES, max_size=2), kind=KINDS, grant=st.booleans())
    def begin(self, rules, kind, grant):
        self.set_person("ben", "approver", in_team=True)
        for ruled, terms in rules.items():
            self.set_rule(ruled, terms)
        if grant:
            self.give_grant("ben", "bot", "send", 2, 60)
        self.ask("bot", kind, 0, 120)

    @rule(agent=AGENTS, kind=KINDS, amount=AMOUNTS, span=SPANS)
    def ask(self, agent, kind, amount, span):
        model, by = self.model, Requester(f"agent:{agent}", agent, f"user:{OWNER}")
        wanted = model.found_again(agent, (kind, amount))
        wanted = wanted or [model.ask(agent, (kind, amount), model.now + span)]
        number = acts.ask(action_of(kind, amount), by, expires_in=span * 60, editable=["amount"])
        assert number - 1 in map(model.gates.index, wanted)

    @rule(place=PLACES, names=st.lists(NAMES, min_size=1, max_size=3), delay=DELAYS)
    def approve(self, place, names, delay):
        gate, number = self.pick(place, delay)
        for name in names:
            self._decide(gate, number, name, "approve")

    @rule(place=PLACES, name=NAMES, choice=st.sampled_from(["defer", "reject"]), delay=DELAYS)
    def decline(self, place, name, choice, delay):
        gate, number = self.pick(place, delay)
        until = self.at(self.model.now + 60)
        if (story := self._decide(gate, number, name, choice, until=until)) and choice == "defer":
            gate.back_at = (story.resumes_at - self.start) / timedelta(minutes=1)
            assert self.model.now < gate.back_at < min(gate.deadline, self.model.now + 60.01)

    def _decide(self, gate, number, name, choice, **more):
        said = {"reason": "Because", "confirmed": True, **more}
        expected = self.model.decide(gate, name, choice)
        return self.agree(choice, expected, lambda: acts.decide(number, choice, name, **said))

    @rule(place=PLACES, name=NAMES, own=st.booleans(), approved=USUALLY)
    def revoke(self, place, name, own, approved):
        gate, number = self.pick(place)
        if approved:
            self.push_on(gate, number)
        expected = self.model.revoke(gate, name, own)
        self.agree("revoke", expected, lambda: acts.revoke(number, name, own=own))

    @rule(place=PLACES, name=NAMES, amount=AMOUNTS)
    def amend(self, place, name, amount):
        gate, number = self.pick(place)
        expected = self.model.amend(gate, name, amount)
        self.agree("amend", expected, lambda: acts.amend(number, {"amount": amount}, name))

    @rule(place=PLACES, agent=AGENTS)
    def withdraw(self, place, agent):
        gate, number = self.pick(place)
        expected = self.model.withdraw(gate, agent)
        self.agree("withdraw", expected, lambda: gates.withdraw(number, actor=f"agent:{agent}"))

    @rule(
        place=PLACES,
        delay=DELAYS,
        approved=USUALLY,
        tries=st.lists(
            st.tuples(AGENTS, RARELY, st.sampled_from(["a", None, "b"])), min_size=1, max_size=3
        ),
    )
    def redeem(self, place, delay, approved, tries):
        gate, number = self.pick(place)
        if approved:
            self.push_on(gate, number)
        self.wait(delay)
        for agent, altered, key in tries:
            self._redeem(gate, number, agent, (gate.action[0], gate.action[1] + altered), key)

    def _redeem(self, gate, number, agent, action, key):
        expected, by = self.model.redeem(gate, agent, action, key), f"agent:{agent}"
        sent = action_of(*action)
        self.agree("redeem", expected, lambda: acts.redeem(number, sent, actor=by, key=key))

    @rule(name=NAMES, agent=AGENTS, kind=KINDS, uses=st.sampled_from([1, 2]), span=SPANS)
    def give_grant(self, name, agent, kind, uses, span):
        expected = self.model.give_grant(name, agent, kind, uses, span)
        index = self.agree(
            "grant", expected, lambda: acts.grant(name, agent, uses, span * 60, kind=kind)
        )
        self.grants += [index] * expected

    @precondition(lambda machine: machine.grants)
    @rule(place=PLACES, name=NAMES)
    def revoke_grant(self, place, name):
        place, user = place % len(self.grants), people.find(name)
        expected = self.model.revoke_grant(self.model.grants[place], name)
        index = self.grants[place]
        self.agree("end a grant", expected, lambda: grant_changes.revoke(index, user=user))

    @rule(kind=KINDS, terms=RULES)
    def set_rule(self, kind, terms):
        def written(kind, terms):
            asks = {"approvals": terms.approvals, "independent": terms.independent}
            asks |= {"valid_for": f"{terms.valid_for}m"} | ({"team": "ops"} if terms.team else {})
            head = {"name": kind, "match": {"kind": kind}, "effect": terms.effect}
            return head | (asks if terms.effect == "ask" else {})

        rules = [written(*pair) for pair in (self.model.rules | {kind: terms}).items()]
        expected = self.model.set_rule(kind, terms)
        self.agree("policy", expected, lambda: acts.set_policy(json.dumps({"rules": rules})))

    @rule(
        name=st.sampled_from(["ben", "cy", "audrey"]),
        standing=st.sampled_from(["approver", "auditor", "approver", "deactivated"]),
        in_team=st.booleans(),
    )
    def set_person(self, name, standing, in_team):
        self.model.set_person(name, Person(standing == "approver", in_team))
        role, active = standing.replace("deactivated", "approver"), standing != "deactivated"
        teams = ["ops"] * in_team
        people.change_user(name, role=role, active=active, teams=teams, actor="operator")

    @rule(halted=RARELY)
    def halt(self, halted):
        self.model.halted = halted
        (halts.stop if halted else halts.resume)(people.find(OWNER))

    @rule(minutes=DELAYS)
    def wait(self, minutes):
        self.model.wait(minutes)
        self.clock.move_to(self.at(self.model.now), tick=False)

    @invariant()
    def each_gate_is_as_the_model_has_it(self):
        """The rows are what the queue shows. That they match the entries is verified at the end."""
        self.model.wait()
        gates.catch_up()
        rows = Gate.objects.order_by("id").values_list("state", "approvals")
        assert list(rows) == [(gate.state, len(gate.approvals)) for gate in self.model.gates]

    def teardown(self):
        audit.verify()
        files.verify(files.export())
        for gate in self.model.gates:
            self.seen[f"ends {gate.state}{' with a grant' * bool(gate.grants)}"] += 1


@pytest.mark.sqlite
def test_the_ledger_does_what_the_model_does(site, time_machine, tmp_path):
    acts.team("ops")
    connection.close()
    clean, start = shutil.copytree(site.home, tmp_path / "clean"), timezone.now()

    seen = Counter()

    def afresh():
        connection.close()
        shutil.rmtree(site.home)
        shutil.copytree(clean, site.home)
        time_machine.move_to(start.replace(microsecond=0) + timedelta(seconds=1), tick=False)
        return Gates(time_machine, seen)

    steps = {"max_examples": _EXAMPLES, "stateful_step_count": 30}
    # Shrinking a failure would take minutes, and 30 steps can be read as they are.
    steps["phases"] = [Phase.generate]
    run_state_machine_as_test(
        afresh, settings=settings(**steps, suppress_health_check=list(HealthCheck))
    )
    # However the sequences fall, this one goes all the way.
    machine = afresh()
    machine.begin({}, "send", grant=True)
    machine.redeem(0, 0, approved=False, tries=[("bot", False, "a"), ("bot", False, "b")])
    machine.each_gate_is_as_the_model_has_it()
    assert machine.model.gates[0].state == "redeemed"
    print(*(f"{times:>6} {what}" for what, times in sorted(seen.items())), sep="\n")
