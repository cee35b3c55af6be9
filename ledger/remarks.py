"""What reviewers do about a gate among themselves. None of it bears any authority."""

from ledger import stories
from ledger.models import User
from ledger.reviewers import Reviewer
from sayso.errors import BadInput, Forbidden, Refused
from sayso.moves import Assigned
from sayso.story import Story
from sayso.text import HIDDEN

_LONGEST = 10_000


def written(text: str) -> str:
    """What a person typed, or nothing if none of it shows."""
    if len(text) > _LONGEST:
        raise BadInput(f"Keep it under {_LONGEST:,} characters.")
    return text.replace("\r\n", "\n").strip() if HIDDEN.sub("", text).strip() else ""


def assign(gate: int, to: str | None, *, user: User, seen: str | None) -> Story:
    """`seen` is whom the person saw it assigned to, so two who claim at once do not both get it."""
    with stories.moving(gate) as moment:
        story, reviewer = moment.story, Reviewer(user, *moment)
        reviewer.require()
        story.require("gate.assigned")
        if story.assignee == to:
            return story
        if story.assignee and story.assignee != seen:
            holder = story.assignee.removeprefix("user:")
            raise Refused("assigned", f"{holder} got gate {gate} a moment ago.")
        if to and to not in reviewer.candidates:
            raise BadInput("Assign it to someone whose approval would count.")
        stories.record(moment, "gate.assigned", user.actor, data=Assigned(to=to))
        return story


def comment(gate: int, text: str, *, user: User) -> Story:
    _require_reviewer(user)
    if not (text := written(text)):
        raise BadInput("Write a comment first.")
    with stories.moving(gate) as moment:
        stories.record(moment, "gate.commented", user.actor, blobs={"comment": text.encode()})
        return moment.story


def note(gate: int, text: str, *, user: User) -> Story:
    """Ties up a loose end: an approval that went unused, or an outcome that is unknown."""
    _require_reviewer(user)
    with stories.moving(gate) as moment:
        if not moment.story.loose_end:
            raise Refused("noted", f"Gate {gate} has nothing left to follow up.")
        stories.record(moment, "gate.noted", user.actor, blobs={"comment": written(text).encode()})
        return moment.story


def _require_reviewer(user: User) -> None:
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot write anything.")
