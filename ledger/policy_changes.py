"""Setting the policy, and trying one out beforehand."""

import difflib
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ledger import assessments, log, people, policies, rosters, stories
from ledger.models import Gate
from sayso import canonical, rules
from sayso.actions import Action
from sayso.errors import BadInput
from sayso.matching import Asked
from sayso.policy import Policy
from sayso.rules import Terms
from sayso.states import REFUSED
from sayso.story import Story
from sayso.text import count

PAST_GATES = 2000
_MOST_COMPARISONS = 5_000_000


def read(name: str, source: str) -> Policy:
    policy = Policy.parse(name, source)
    try:
        for team in sorted(policy.teams):
            people.find_team(team)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    return policy


def set_policy(name: str, source: str, *, actor: str) -> tuple[Policy, int]:
    """Returns the policy, and how many open gates now have other terms."""
    with log.writing():
        policy = read(name, source)
        contents = {
            "source": source.encode(),
            "policy": canonical.dumps(policy.model_dump(mode="json")),
        }
        log.append("policy.set", actor, blobs=contents)
        return policy, assessments.reassess_open_gates()


def diff(before: str, after: str) -> list[str]:
    """Unified, without the lines that name the files. difflib reads the file again for each place
    that differs, so a long one that differs all over is shown as replaced."""
    old, new = (text.splitlines() for text in (before, after))
    places = (Counter(pairwise(old)) - Counter(pairwise(new))).total()
    if places * len(new) > _MOST_COMPARISONS:
        rows = [*(f"-{row}" for row in old), *(f"+{row}" for row in new)]
        return [f"@@ -1,{len(old)} +1,{len(new)} @@", *rows]
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def warnings(policy: Policy) -> list[str]:
    roster, found = rosters.current().roster, []
    for rule in policy.rules:
        able = len(roster.approvers(rules.terms_of(rule), None, escalated=True))
        if rule.effect == "ask" and able < rule.approvals + rule.independent:
            have = f"{count(able, 'person', 'people')} can approve for it"
            when = "" if able < rule.approvals else " when one of them owns the agent"
            found.append(f"The quorum of “{rule.name}” cannot be met{when}: {have}.")
    return found


class Change(NamedTuple):
    story: Story
    action: Action
    before: Terms
    after: Terms

    @property
    def overrules(self) -> bool:
        """It would have let through, unasked, what a person refused."""
        return self.after.effect == "allow" and self.story.state in REFUSED

    @property
    def words(self) -> tuple[str, str]:
        """The terms before and after, with only as much detail as tells them apart."""
        asking = self.before.effect == self.after.effect == "ask"
        before, after = (self.before.details, self.after.details) if asking else ([], [])
        return (
            ", ".join([str(self.before), *(part for part in before if part not in after)]),
            ", ".join([str(self.after), *(part for part in after if part not in before)]),
        )


class Rehearsal:
    """What a policy would have done to the latest gates, beside what the one in force would."""

    def __init__(self, policy: Policy) -> None:
        current = policies.current().policy
        self.tried = 0
        self.changes: list[Change] = []
        hits: Counter[str | None] = Counter()
        for story, action in stories.with_actions(Gate.objects.order_by("-id")[:PAST_GATES]):
            asked = Asked(action, story.opened.agent, story.opened.project)
            change = Change(story, action, *(rules.assess(p, asked) for p in (current, policy)))
            self.tried += 1
            hits[change.after.rule] += 1
            if len(set(change.words)) > 1:
                self.changes.append(change)
        self.changes.sort(key=lambda change: not change.overrules)
        self.idle = [rule.name for rule in policy.rules if self.tried and not hits[rule.name]]
        self.warnings = warnings(policy)

    def __str__(self) -> str:
        if not self.tried:
            return "There are no past gates to try it on."
        past = count(self.tried, "past gate")
        if not self.changes:
            return f"It would change nothing about {past}."
        overruled = sum(change.overrules for change in self.changes)
        also = f" It would allow {overruled:,} that a person refused." if overruled else ""
        return f"It would change the terms of {len(self.changes):,} of {past}.{also}"
