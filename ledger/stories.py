"""Loads gates from their entries, records their moves, and keeps their rows in step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone
from pydantic import BaseModel

from ledger import log, sql
from sayso import canonical
from sayso.entries import Entry
from sayso.errors import Refused
from sayso.story import Story

SAYSO = "sayso"
"""The actor of what Sayso does by itself."""


class Facts(BaseModel):
    """What Sayso itself knows about a gate that it opened. No agent can supply these."""

    note: str = ""
    context: str = ""
    details: dict[str, Any] = {}


class Moment(NamedTuple):
    story: Story
    now: datetime


def load(gate: int | str) -> Story:
    return load_many([gate])[0]


def load_many(gates: Iterable[int | str]) -> list[Story]:
    ids = [str(gate) for gate in gates]
    told: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in log.of_gates(ids):
        told[entry.gate].append(entry)
    return [Story.replay(gate, told[gate]) for gate in ids]


@contextmanager
def moving(gate: int | str) -> Iterator[Moment]:
    """A gate, locked and brought up to the present. The whole move happens at one instant, so it
    falls either before an expiry or after it. Raise Refused only before recording anything."""
    with log.writing():
        story, now = load(gate), timezone.now()
        while story.due_at and story.due_at <= now:
            due = "gate.expired" if story.expires_at <= now else "gate.resumed"
            record(Moment(story, now), due, SAYSO)
        try:
            yield Moment(story, now)
            return
        except Refused as error:
            # The expiry that caused the refusal is still committed.
            refusal = error
    raise refusal


def record(
    moment: Moment,
    type: str,
    actor: str,
    *,
    data: BaseModel | None = None,
    blobs: Mapping[str, bytes] | None = None,
) -> Entry:
    story = moment.story
    story.require(type)
    entry = log.append(
        type,
        actor,
        gate=story.gate,
        origin=story.opening.origin,
        data=data,
        blobs=blobs,
        time=moment.now,
    )
    story.apply(entry)
    sql.update("ledger_gate", int(story.gate), changing_columns(story))
    return entry


def changing_columns(story: Story) -> dict[str, Any]:
    terms = story.terms
    return {
        "state": story.state,
        "risk": terms.risk,
        "independent": terms.independent,
        "approvals": story.counted,
        "approvals_needed": story.needed,
        "outcome": story.outcome or "",
        "changed_at": story.entries[-1].time,
        "expires_at": story.expires_at,
        "due_at": story.due_at,
    }


def columns(story: Story, *, target: str, summary: str, facts: Facts) -> dict[str, Any]:
    return changing_columns(story) | {
        "kind": story.opened.kind,
        "target": target,
        "subject": subject(story.opened.kind, target),
        "digest": story.digest,
        "summary": summary,
        "note": facts.note,
        "context": facts.context,
        "requester": story.requester,
        "agent": story.opened.agent,
        "owner": story.opened.owner or "",
        "origin": story.opening.origin or "",
        "key": story.opened.key or "",
        "created_at": story.opening.time,
    }


def subject(kind: str, target: str) -> str:
    return canonical.digest(f"{kind} {target}".encode())
