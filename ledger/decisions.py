"""A person's decision. Only the console's signed-in decision page may import this."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from ledger import sql, stories, trust
from ledger.models import User
from ledger.reviewers import PRESETS, obstacle_to_approval
from sayso import canonical
from sayso.errors import BadInput, Forbidden, Refused
from sayso.story import Choice, Decided, Story
from sayso.text import HIDDEN

MAX_REASON = 10_000
_DEFERRAL = timedelta(hours=4)
_NOTICE = timedelta(hours=1)


def decide(
    gate: int,
    decision: Choice,
    *,
    user: User,
    digest: str,
    reason: str = "",
    preset: str = PRESETS[0],
    confirmed: bool = False,
    until: datetime | None = None,
    answer: Mapping[str, Any] | None = None,
) -> Story:
    """`digest` is the one that the person was shown. `preset` stands in for a missing reason, on a
    routine approval only. `answer` is what they supplied, for a gate that asks for something."""
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot decide.")
    trust.require_sound()
    reason = reason.strip() if HIDDEN.sub("", reason).strip() else ""
    if len(reason) > MAX_REASON:
        raise BadInput(f"Keep the reason under {MAX_REASON:,} characters.")
    with stories.moving(gate) as moment:
        story = moment.story
        story.require("gate.decided")
        if digest != story.digest:
            raise Refused("action_changed", "That is not the action that this gate asks about.")
        if decision == "approve":
            _check_approval(story, user, reason, preset, confirmed)
        elif not reason:
            raise BadInput(f"Write a reason to {decision}. It is sent to the agent.")
        decided = Decided(
            decision=decision,
            digest=digest,
            requester=story.requester,
            opened=story.opening.index,
            preset=not reason,
            until=_return_time(story, moment.now, until) if decision == "defer" else None,
        )
        contents = {"reason": (reason or preset).encode()}
        if answer:
            contents["answer"] = canonical.dumps(dict(answer))
        entry = stories.record(
            moment,
            "gate.decided",
            user.actor,
            data=decided,
            blobs=contents,
        )
        row = {"entry_id": entry.index, "gate_id": gate, "actor": user.actor, "decision": decision}
        sql.insert("ledger_decision", row)
        return story


def _check_approval(story: Story, user: User, reason: str, preset: str, confirmed: bool) -> None:
    if obstacle := obstacle_to_approval(story, user):
        raise Refused("not_counted", obstacle)
    if story.terms.risk == "high" and not reason:
        raise BadInput("This is a high-risk action. Write your reason for approving it.")
    if story.terms.risk == "high" and not confirmed:
        raise BadInput("This is a high-risk action. Tick the box to confirm it.")
    if not reason and preset not in PRESETS:
        raise BadInput("Write a reason, or choose one of the presets.")


def _return_time(story: Story, now: datetime, until: datetime | None) -> datetime:
    """The requester's deadline stands, so a deferred gate comes back in time to be seen."""
    if until and until <= now:
        raise BadInput("Defer until a time in the future.")
    latest = story.expires_at - min(_NOTICE, (story.expires_at - now) / 2)
    return min(until or now + _DEFERRAL, latest)
