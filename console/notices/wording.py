"""What an entry is worth telling people, and whom. A notice has a link, and no power."""

import json
import re
from typing import Any, NamedTuple

from django.utils import timezone

from ledger.records import Record
from sayso.entries import Entry, timestamp
from sayso.moves import REMARKS
from sayso.notes import Checkpoint
from sayso.roster import Roster
from sayso.sentences import actor_name, sentence
from sayso.states import UNDECIDED
from sayso.text import shorten, visible

_CALLS = {
    "gate.opened": "needs a decision",
    "gate.resumed": "is back, and needs a decision",
    "gate.reminded": "is still waiting",
    "gate.escalated": "has been escalated",
    "gate.assigned": "is assigned to you",
    "gate.lapsed": "needs a decision",
    "gate.reassessed": "needs a decision under new terms",
}
_LOUD = frozenset(
    {
        *("user.reset", "passkey.added", "passkey.removed", "agents.stopped", "agents.resumed"),
        *("key.rotated", "blob.redacted", "alarm.cleared", "ledger.restored"),
    }
)
# Chat and mail make markup, mentions and links of these. Their look-alikes are inert.
_INERT = str.maketrans("<>@&[]*_~`|\\#%", "‹›＠＆［］∗ˍ∼ˋ∣＼＃％")


class Notice(NamedTuple):
    title: str
    body: str
    people: set[str]
    """Actors. Admins are told as well if it is `for_admins`."""
    for_admins: bool = False
    for_chat: bool = True


def inert(text: str, width: int) -> str:
    """Anyone's text, as one line that no reader will make anything else of."""
    line = visible(shorten(text, width)).translate(_INERT)
    return re.sub(r"(?<=\w)[.。．](?=[^\W\d])", "\u2024", line).replace(":/", "\ua789/")


def notice(entry: Entry, record: Record | None, roster: Roster, server: str) -> Notice | None:
    """`record` is the entry's gate as it stands now, so nobody is called to one that is settled."""
    if record is None:
        if entry.type not in _LOUD:
            return None
        said = f"{actor_name(entry.actor)} {sentence(entry)}"
        return Notice(inert(said, 200), f"{server}/ledger/{entry.index}/", set(roster.people))
    story = record.story

    def telling(what: str, people: set[str], **options: bool) -> Notice:
        risk = "high-risk " * (story.terms.risk == "high")
        title = f"Gate {story.gate} ({risk}{inert(record.action.kind, 64)}) {what}"
        return Notice(title, _body(record, server), people, **options)

    concerned = {*story.in_person, story.opened.owner or ""}
    if story.loose_end and entry == story.last_move:
        what = "has an unknown outcome" if story.outcome else "was approved, but never used"
        return telling(what, concerned)
    if entry.type == "gate.expired" and len(story.approvals) < story.needed:
        return telling("expired with no decision", concerned)
    if entry.type == "gate.commented":
        speakers = {e.actor for e in story.entries if e.actor.startswith("user:")}
        return telling("has a new comment", speakers - {entry.actor}, for_chat=False)
    if entry.type not in _CALLS or story.state not in UNDECIDED:
        return None
    if story.shortfall:
        return telling("cannot meet its quorum", concerned, for_admins=True)
    if entry.type == "gate.assigned":
        to = {story.assignee or entry.actor} - {entry.actor}
        return telling(_CALLS[entry.type], to, for_chat=False)
    able = roster.approvers(story.terms, story.opened.owner, escalated=story.escalated)
    people = {story.assignee} if story.assignee else able - story.approvals.keys()
    wanted = story.state == "pending" or entry.type == "gate.escalated"
    return telling(_CALLS[entry.type], people) if wanted else None


def _body(record: Record, server: str) -> str:
    story = record.story
    whose = "Sayso's" if story.ours else f"{inert(actor_name(story.requester), 100)}'s"
    when = ", before a person amended it" if story.opened.amends else ""
    lines = [
        f"In {whose} words{when}: “{inert(record.claims.summary, 200)}”",
        f"Target: {inert(record.action.target, 200)}",
    ]
    if story.state in UNDECIDED:
        by = f" by {story.expires_at:%Y-%m-%d %H:%M} UTC" * story.expires
        lines.append(f"It needs {story.terms}{by}.")
    return "\n".join([*lines, f"{server}/gates/{story.gate}/"])


def event(entry: Entry, record: Record | None, server: str) -> str | None:
    """A webhook's body. Params and reasons stay in Sayso."""
    data: dict[str, Any] = {"entry": entry.index, "actor": entry.actor}
    if record and entry.type not in REMARKS:
        story = record.story
        data["gate"] = {
            "id": story.gate,
            "url": f"{server}/gates/{story.gate}/",
            "state": story.state,
            "outcome": story.outcome,
            "kind": record.action.kind,
            "target": record.action.target,
            "digest": story.digest,
            "summary": record.claims.summary,
            "requester": story.requester,
            **story.terms.model_dump(include={"rule", "team", "risk"}),
        }
        data |= {"decision": entry.data["decision"]} if entry.type == "gate.decided" else {}
    elif entry.type in _LOUD:
        data |= entry.data
    else:
        return None
    return json.dumps({"type": entry.type, "timestamp": timestamp(entry.time), "data": data})


def checkpoint_event(checkpoint: Checkpoint) -> str:
    data = {"size": checkpoint.size, "checkpoint": checkpoint.note}
    now = timestamp(timezone.now())
    return json.dumps({"type": "ledger.checkpoint", "timestamp": now, "data": data})
