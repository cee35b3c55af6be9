"""Rule matching and quorum: the only place that says what an action needs."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from sayso.actions import Action
from sayso.durations import describe
from sayso.matching import Asked, fits
from sayso.policy import APPROVAL_LIFE, NEVER_ALLOWED, Escalation, Policy, Rule
from sayso.states import Effect, Risk
from sayso.text import count

HIGH_RISK = frozenset({"payment", "delete", "deploy", "publish"})
_NAMING = re.compile("branch|ref|command|argv|args", re.IGNORECASE)


class Terms(BaseModel):
    """What policy demands of one action."""

    model_config = ConfigDict(frozen=True)

    effect: Effect = "ask"
    rule: str | None = None
    approvals: int = 1
    independent: bool = False
    passkey: bool = False
    risk: Risk = "routine"
    valid_for: int = APPROVAL_LIFE
    team: str | None = None
    brief: bool = False
    expires: int | None = None
    remind: int | None = None
    escalate: Escalation | None = None
    unread: list[str] = []
    """The params that a rule could not read, which is why these terms are as strict as they are."""

    def quorum_at(self, approvals: Collection[datetime]) -> datetime | None:
        """When enough people had approved, if they have."""
        enough = len(approvals) >= self.approvals > 0
        return sorted(approvals)[self.approvals - 1] if enough else None

    @property
    def details(self) -> list[str]:
        """What `str` leaves out."""
        later = self.escalate
        said = [
            "high risk" if self.risk == "high" else "routine",
            "with a brief" * self.brief,
            f"valid for {describe(self.valid_for)}",
            f"expires after {describe(self.expires)}" if self.expires else "",
            f"reminder after {describe(self.remind)}" if self.remind else "",
            f"also to {later.to} after {describe(later.after)}" if later else "",
        ]
        return list(filter(None, said))

    def __str__(self) -> str:
        if self.effect != "ask":
            return "allowed" if self.effect == "allow" else "denied"
        needs = count(self.approvals, "independent approval" if self.independent else "approval")
        return needs + " by passkey" * self.passkey + (f" from {self.team}" if self.team else "")


def assess(policy: Policy, asked: Asked) -> Terms:
    """Deny wins; otherwise the first match; no match means ask. A rule that cannot read a value may
    or may not match, so the action gets the strictest of the terms that it might have had."""
    action = asked.action
    risk: Risk = "high" if action.kind in HIGH_RISK or _drastic_push(action, policy) else "routine"
    matching = [
        terms_of(rule, risk, unread)
        for rule in policy.rules
        if (unread := _unread(rule, asked)) is not None
        if rule.effect != "allow"
        or (action.kind not in NEVER_ALLOWED and rule.match.vouches_for(action))
    ]
    if denials := [terms for terms in matching if terms.effect == "deny"]:
        return min(denials, key=lambda terms: len(terms.unread))
    matching.append(Terms(risk=risk))
    certain = next(n for n, terms in enumerate(matching) if not terms.unread)
    return _strictest(matching[: certain + 1]) if certain else matching[0]


def _unread(rule: Rule, asked: Asked) -> list[str] | None:
    """A pull request includes its push, so a rule about pushes is about it too."""
    unread = rule.match.unread(asked)
    if unread is None and asked.action.kind == "pull_request":
        push = Action(kind="push", target=asked.action.target, params=asked.action.params)
        return rule.match.unread(asked._replace(action=push))
    return unread


def _drastic_push(action: Action, policy: Policy) -> bool:
    """One that is forced, that deletes its branch, or that goes to a protected one."""
    destroys = action.params.get("force") or action.params.get("commit", "") is None
    return action.kind == "push" and bool(destroys or touches_protected_branch(action, policy))


def touches_protected_branch(action: Action, policy: Policy) -> bool:
    """Outside agents spell a branch in many ways, so every ending of every word is tried."""
    if action.kind not in ("push", "commit", "pull_request"):
        return False
    named = [action.target, *(str(v) for k, v in action.params.items() if _NAMING.search(k))]
    paths = (word.split("/") for word in re.split(r"""[\s:#@+,'";&|=()\[\]{}]+""", " ".join(named)))
    endings = ("/".join(path[n:]) for path in paths for n in range(len(path))[-8:])
    protected = [pattern.lower() for pattern in policy.all_protected_branches]
    return any(fits(ending.lower(), protected) for ending in endings)


def terms_of(rule: Rule, risk: Risk = "routine", unread: Sequence[str] = ()) -> Terms:
    shared = {name: value for name, value in rule if name in Terms.model_fields}
    return Terms(**shared | {"rule": rule.name, "risk": rule.risk or risk, "unread": unread})


def _strictest(possible: Sequence[Terms]) -> Terms:
    ranked = sorted(
        possible,
        key=lambda t: (t.effect == "ask", t.approvals, t.independent, t.risk == "high"),
        reverse=True,
    )
    with_team = next((terms for terms in ranked if terms.team), ranked[0])
    return ranked[0].model_copy(
        update={
            "independent": any(terms.independent for terms in ranked),
            "passkey": any(terms.passkey for terms in ranked),
            "risk": "high" if any(terms.risk == "high" for terms in ranked) else "routine",
            "valid_for": min(terms.valid_for for terms in ranked),
            "team": with_team.team,
            "escalate": with_team.escalate,
            "brief": any(terms.brief for terms in ranked),
            "unread": sorted({name for terms in ranked for name in terms.unread}),
        }
    )
