"""Gates as docs/policy.md and docs/queue.md describe them, with none of Sayso's code. Each move
returns whether it is accepted. Times are minutes."""

from dataclasses import dataclass, field

OWNER = "ana"
WAITING, READY = ("pending", "deferred"), ("approved", "allowed")


@dataclass(frozen=True)
class Rule:
    effect: str = "ask"
    approvals: int = 1
    independent: bool = False
    team: bool = False
    valid_for: int = 60


@dataclass
class Person:
    decides: bool = True
    in_team: bool = False


@dataclass(eq=False)
class Grant:
    by: str
    agent: str
    kind: str
    left: int
    until: int


@dataclass(eq=False)
class Gate:
    agent: str
    action: tuple[str, int]
    deadline: int
    amended: bool = False
    state: str = "pending"
    approvals: dict[str, int] = field(default_factory=dict)
    grants: dict[str, Grant] = field(default_factory=dict)
    ready_until: int = 0
    back_at: float = 0
    spoke: set[str] = field(default_factory=set)
    put_off: bool = False
    key: str | None = None
    successor: "Gate | None" = None

    @property
    def open(self):
        return self.state in WAITING + READY


class Model:
    def __init__(self):
        self.now, self.halted, self.rules, self.gates, self.grants = 0, False, {}, [], []
        self.people = {name: Person() for name in (OWNER, "ben", "cy")}
        self.people["audrey"] = Person(decides=False)

    def found_again(self, agent, action):
        """The gates that asking for this action may come back with, in place of a new one."""

        def lives(gate):
            return lives(gate.successor) if gate.successor else gate.open

        return [g for g in self.gates if (g.agent, g.action) == (agent, action) and lives(g)]

    def ask(self, agent, action, deadline, amended=False):
        self.gates.append(gate := Gate(agent, action, deadline, amended))
        self._weigh(gate)
        self._offer_grants(gate)
        return gate

    def decide(self, gate, name, choice):
        if gate.state not in WAITING or not self._may_object(name, gate):
            return False
        if choice == "approve":
            if name in gate.approvals or not self._counts(name, gate):
                return False
            gate.approvals[name], gate.state = self.now, "pending"
            self._weigh(gate)
        elif choice == "defer":
            gate.state, gate.put_off = "deferred", True
        else:
            self._turn_down(gate, "rejected")
        gate.spoke.add(name)
        return True

    def revoke(self, gate, name, own):
        has_one = gate.open and name in gate.approvals if own else gate.state in READY
        if not (has_one and self._may_object(name, gate)):
            return False
        gate.spoke.add(name)
        if own:
            self._take_back(gate, [name])
        else:
            self._turn_down(gate, "revoked")
        return True

    def amend(self, gate, name, amount):
        if gate.state not in WAITING or not self._is_asked(name, gate) or amount == gate.action[1]:
            return False
        gate.successor = self.ask(gate.agent, (gate.action[0], amount), gate.deadline, amended=True)
        self._turn_down(gate, "superseded")
        return True

    def withdraw(self, gate, agent):
        if agent != gate.agent or not (gate.open or gate.state == "withdrawn"):
            return False
        gate.state = "withdrawn"
        return True

    def redeem(self, gate, agent, action, key):
        if (agent, action) != (gate.agent, gate.action):
            return False
        if gate.state == "redeemed":
            return key is not None and key == gate.key
        if gate.state not in READY or self.halted:
            return False
        gate.state, gate.key = "redeemed", key
        for grant in gate.grants.values():
            grant.left -= 1
        return True

    def give_grant(self, name, agent, kind, uses, minutes):
        if not self.people[name].decides or kind == "payment":
            return False
        self.grants.append(Grant(name, agent, kind, uses, self.now + minutes))
        self._look_again(agent)
        return True

    def revoke_grant(self, grant, name):
        if name not in (grant.by, OWNER) or not self._is_active(grant):
            return False
        grant.left = 0
        self._look_again(grant.agent)
        return True

    def set_rule(self, kind, rule):
        if rule.effect == "allow" and kind != "read":
            return False
        self.rules[kind] = rule
        self._look_again()
        return True

    def set_person(self, name, person):
        before, self.people[name] = self.people[name], person
        for grant in self.grants:
            grant.left *= self.people[grant.by].decides
        if before != person and (before.decides or person.decides):
            self._look_again()

    def wait(self, minutes=0):
        self.now += minutes
        for gate in (gate for gate in self.gates if gate.open):
            lapsed = {name: g.until for name, g in gate.grants.items() if g.until <= self.now}
            if lapsed and min(lapsed.values()) < self._end(gate):
                self._take_back(gate, lapsed)
            if self.now >= self._end(gate):
                gate.state = "expired"
            elif gate.state == "deferred" and self.now >= gate.back_at:
                gate.state = "pending"

    def _end(self, gate):
        return gate.ready_until if gate.state in READY else gate.deadline

    def _rule(self, gate):
        return self.rules.get(gate.action[0], Rule())

    def _is_asked(self, name, gate):
        person = self.people[name]
        return person.decides and (person.in_team or not self._rule(gate).team)

    def _may_object(self, name, gate):
        return name == OWNER or self._is_asked(name, gate)

    def _counts(self, name, gate):
        return self._is_asked(name, gate) and not (name == OWNER and self._rule(gate).independent)

    def _is_active(self, grant):
        return grant.left > 0 and self.now < grant.until

    def _weigh(self, gate):
        rule, times = self._rule(gate), sorted(gate.approvals.values())
        if rule.effect == "deny":
            gate.state = "denied"
        elif rule.effect == "allow":
            if gate.state != "allowed":
                gate.state, gate.ready_until = "allowed", self.now + rule.valid_for
        elif len(times) >= rule.approvals:
            gate.state, gate.ready_until = "approved", times[rule.approvals - 1] + rule.valid_for
        elif gate.state in READY:
            gate.state = "pending"

    def _take_back(self, gate, names):
        for name in list(names):
            del gate.approvals[name]
            gate.grants.pop(name, None)
        self._weigh(gate)

    def _turn_down(self, gate, state):
        gate.state = state
        for other in self.gates:
            if other.open and other.action == gate.action:
                self._take_back(other, other.grants)

    def _look_again(self, agent=None):
        for gate in (gate for gate in self.gates if gate.open and agent in (None, gate.agent)):
            asks = self._rule(gate).effect == "ask"
            void = {name for name in gate.approvals if not self._counts(name, gate)}
            void |= {name for name, g in gate.grants.items() if not (asks and self._is_active(g))}
            self._take_back(gate, void)
            self._offer_grants(gate)

    def _offer_grants(self, gate):
        noes = ("rejected", "revoked", "superseded")
        refused = any(g.action == gate.action and g.state in noes for g in self.gates)
        for grant in [] if refused or gate.amended or gate.put_off else self.grants:
            held = sum(g.open and grant in g.grants.values() for g in self.gates)
            if (
                gate.state == "pending"
                and (grant.agent, grant.kind) == (gate.agent, gate.action[0])
                and self._is_active(grant)
                and held < grant.left
                and self._counts(grant.by, gate)
                and grant.by not in {*gate.approvals, *gate.spoke}
            ):
                gate.approvals[grant.by], gate.grants[grant.by] = self.now, grant
                self._weigh(gate)
