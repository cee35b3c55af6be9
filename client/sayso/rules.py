"""Rule matching and quorum: the only place that says what an action needs."""

from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase

from pydantic import BaseModel, ConfigDict

from sayso.policy import APPROVAL_LIFE, NEVER_ALLOWED, Effect, Policy, Risk, Rule

_HIGH_RISK = frozenset({"payment", "delete", "deploy", "publish"})


class Terms(BaseModel):
    """What policy demands of one action."""

    model_config = ConfigDict(frozen=True)

    effect: Effect = "ask"
    rule: str | None = None
    approvals: int = 1
    independent: bool = False
    risk: Risk = "routine"
    valid_for: int = APPROVAL_LIFE

    def counts(self, person: str, owner: str | None) -> bool:
        return not (self.independent and person == owner)

    def quorum_at(self, approvals: Mapping[str, datetime], owner: str | None) -> datetime | None:
        """When enough distinct people had approved, if they have."""
        times = sorted(time for person, time in approvals.items() if self.counts(person, owner))
        return times[self.approvals - 1] if len(times) >= self.approvals > 0 else None


def assess(policy: Policy, *, kind: str, target: str, agent: str) -> Terms:
    """Deny wins; otherwise the first match; no match means ask."""
    matching = [rule for rule in policy.rules if _matches(rule, kind, target, agent)]
    usable = [rule for rule in matching if rule.effect != "allow" or kind not in NEVER_ALLOWED]
    risk: Risk = "high" if kind in _HIGH_RISK else "routine"
    if not usable:
        return Terms(risk=risk)
    rule = next((rule for rule in usable if rule.effect == "deny"), usable[0])
    return Terms(
        effect=rule.effect,
        rule=rule.name,
        approvals=rule.approvals,
        independent=rule.independent,
        risk=rule.risk or risk,
        valid_for=rule.valid_for,
    )


def _matches(rule: Rule, kind: str, target: str, agent: str) -> bool:
    fields = ((kind, rule.match.kind), (target, rule.match.target), (agent, rule.match.agent))
    return all(
        any(fnmatchcase(value, pattern.replace("[", "[[]")) for pattern in patterns)
        for value, patterns in fields
    )
