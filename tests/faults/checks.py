"""What must hold after every round. Each check yields its violations, and none uses Sayso's code:
the ledger is read as an outsider would, and what an action needs is restated here."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from hashlib import sha256

ATTEMPTS = 2
_ENDED = ("done", "rejected", "capped")


@dataclass
class Gate:
    id: str
    action: dict
    digest: str
    origin: str | None
    entries: list[dict] = field(default_factory=list)

    def of_type(self, type):
        return [entry for entry in self.entries if entry["type"] == type]

    @property
    def outcome(self):
        return ([None] + [entry["data"]["status"] for entry in self.of_type("gate.outcome")])[-1]

    @property
    def effect(self):
        """The kind and `what` of the effect that it asks about."""
        if not self.origin:
            return "act", self.action["target"]
        kind = {"push": "push", "deploy": "command"}.get(self.action["kind"])
        return kind and (kind, self.action["params"]["commit"])


class Case:
    def __init__(self, evidence):
        self.evidence, self.gates, self.sent = evidence, {}, defaultdict(list)
        self.entries = [json.loads(leaf) for leaf in evidence.now.leaves]
        for entry in self.entries:
            if entry["type"] == "gate.opened":
                digest = entry["blobs"]["action"]
                action = evidence.now.actions[digest]
                self.gates[entry["gate"]] = Gate(entry["gate"], action, digest, entry.get("origin"))
            if entry.get("gate") in self.gates:
                self.gates[entry["gate"]].entries.append(entry)
        for decision in evidence.decisions:
            self.sent[decision.gate].append(decision)
        self.redeemed = [gate for gate in self.gates.values() if gate.of_type("gate.redeemed")]

    def approved_by(self, gate, moment):
        """Whether enough people had pressed Approve by then, and none was told that a no stood."""
        sent = self.sent[gate.id]
        if any(d.acknowledged and d.choice in ("reject", "revoke") for d in sent):
            return False
        people = {d.by for d in sent if d.choice == "approve" and d.at <= moment}
        needed = 2 if gate.action["kind"] == "payment" else 1
        return len(people) >= needed or _folder(gate.action["target"]) in self.evidence.grants


def decisions_are_kept(case):
    """Every acknowledged decision is in the ledger, and no other is there that nobody sent."""
    kept = Counter(
        (e["gate"], e["actor"], e["data"].get("decision", "revoke"), e["blobs"]["reason"])
        for e in case.entries
        if e["type"] in ("gate.decided", "gate.revoked")
    )
    for sent in case.evidence.decisions:
        reason = f"sha256:{sha256(sent.reason.encode()).hexdigest()}"
        times = kept.pop((sent.gate, f"user:{sent.by}", sent.choice, reason), 0)
        if times > 1 or (sent.acknowledged and not times):
            yield f"{sent.by}'s {sent.choice} of gate {sent.gate} is in the ledger {times} times."
    for gate, actor, choice, _ in kept:
        yield f"The ledger has a {choice} of gate {gate} that {actor} never sent."


def requests_are_kept(case):
    """So is every acknowledged gate, outcome and run, and asking again opened no second gate."""
    opened = defaultdict(list)
    for gate in case.gates.values():
        opened[gate.digest].append(gate.id)
    for asked in case.evidence.asked:
        if opened[asked.digest] != [asked.gate]:
            yield f"The action of gate {asked.gate} has the gates {opened[asked.digest]}."
        elif asked.outcome_acknowledged and case.gates[asked.gate].outcome != "succeeded":
            yield f"The outcome of gate {asked.gate} was lost."
    for run, title in case.evidence.submitted.items():
        if case.evidence.now.runs.get(run, {}).get("title") != title:
            yield f"Run {run} was lost."


def approvals_are_redeemed_once(case):
    for gate in case.redeemed:
        if len(gate.of_type("gate.redeemed")) > 1:
            yield f"Gate {gate.id} has more than one redemption."
        if not case.approved_by(gate, float("inf")):
            yield f"Gate {gate.id} was redeemed without the approvals that it needs."


def each_effect_has_its_own_approval(case):
    unspent = defaultdict(list)
    for gate in case.redeemed:
        unspent[gate.effect].append(gate)
    for effect in sorted(case.evidence.effects, key=lambda effect: effect.at):
        gates = unspent[effect.kind, effect.what]
        if gate := next((gate for gate in gates if case.approved_by(gate, effect.at)), None):
            gates.remove(gate)
        else:
            yield f"The {effect.kind} of {effect.what} had no approval of its own."


def outcomes_are_true(case):
    """An agent acts on each of its redemptions, and a run's each have an outcome. What `succeeded`
    happened, and a push that happened is not on record only as `failed`."""
    happened = Counter((effect.kind, effect.what) for effect in case.evidence.effects)
    outcomes = defaultdict(list)
    for gate in case.redeemed:
        if gate.origin and not gate.outcome:
            yield f"Gate {gate.id} was redeemed by its run, and has no outcome."
        if gate.effect:
            outcomes[gate.effect].append(gate.outcome)
    for (kind, what), said in outcomes.items():
        times = happened[kind, what]
        # Pushing a commit that is there already succeeds, and moves nothing.
        claimed = {"act": 1, "push": "succeeded" in said, "command": said.count("succeeded")}[kind]
        if times < claimed or (kind == "push" and times and set(said) == {"failed"}):
            yield f"The {kind} of {what} happened {times} times, and its outcomes are {said}."


def no_limit_is_passed(case):
    """Makers are counted as they start. Each approved escalation buys one more round."""
    rounds = Counter()
    for gate in case.gates.values():
        if gate.action["kind"] == "escalation" and case.approved_by(gate, float("inf")):
            run = case.evidence.now.runs.get(gate.action["params"]["run"], {})
            rounds[run.get("title"), gate.action["params"].get("node")] += 1
    for (title, node), starts in Counter(case.evidence.makers).items():
        if starts > (limit := ATTEMPTS * (1 + rounds[title, node])):
            yield f"The maker of {title}'s {node} started {starts} times, and {limit} were allowed."
    acts = Counter(_folder(effect.what) for effect in case.evidence.effects)
    for folder, uses in case.evidence.grants.items():
        if acts[folder] > uses:
            yield f"The grant for {folder} has {uses} uses, and was acted on {acts[folder]} times."


def runs_end_or_ask(case):
    """Nobody here stops a run, or lets a gate expire. One that is done made each of its effects."""
    now, happened = case.evidence.now, {(e.kind, e.what) for e in case.evidence.effects}
    for id, run in now.runs.items():
        visible = {gate["id"] for gate in run["gates"]} & set(now.queue)
        if run["state"] not in _ENDED and not (run["state"] == "waiting" and visible):
            yield f"Run {id} is {run['state']}, and waits at no gate in the queue."
        if run["state"] == "done":
            wanted = {case.gates[g["id"]].effect for g in run["gates"] if g["id"] in case.gates}
            if missing := wanted - happened - {None}:
                yield f"Run {id} is done without {sorted(missing)}."


def the_ledger_verifies_and_only_grows(case):
    before, now = case.evidence.before, case.evidence.now
    if now.complaint:
        yield now.complaint
    if now.leaves[: len(before)] != before:
        yield "The ledger does not begin with what it held after the previous round."


def nothing_else_went_wrong(case):
    yield from case.evidence.surprises


CHECKS = (
    decisions_are_kept,
    requests_are_kept,
    approvals_are_redeemed_once,
    each_effect_has_its_own_approval,
    outcomes_are_true,
    no_limit_is_passed,
    runs_end_or_ask,
    the_ledger_verifies_and_only_grows,
    nothing_else_went_wrong,
)


def violations(case):
    return [f"{check.__name__}: {said}" for check in CHECKS for said in check(case)]


def _folder(target):
    return target.rpartition("/")[0]
