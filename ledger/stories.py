"""Loads gates from their entries, records their moves, and keeps their rows in step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel

from ledger import blobs as blob_store
from ledger import grants, log, sql, stalls
from ledger.models import Gate
from sayso import canonical
from sayso.actions import Action
from sayso.entries import Entry
from sayso.errors import Refused
from sayso.states import UNDECIDED
from sayso.story import Story

SAYSO = "sayso"
"""The actor of what Sayso does by itself."""
DECISIONS = {"gate.decided": None, "gate.revoked": "revoke", "gate.amended": "amend"}
_BATCH = 100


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
        moment = bring_to(load(gate), timezone.now())
        try:
            yield moment
            return
        except Refused as error:
            # The expiry that caused the refusal is still committed.
            refusal = error
    raise refusal


def bring_to(story: Story, now: datetime) -> Moment:
    """Record what time has done to a gate that was loaded inside this transaction."""
    while due := story.overdue(now):
        record(Moment(story, now), due, SAYSO)
    return Moment(story, now)


def with_actions(gates: QuerySet[Gate]) -> Iterator[tuple[Story, Action]]:
    """Loaded a batch at a time."""
    ids = list(gates.values_list("id", flat=True))
    for start in range(0, len(ids), _BATCH):
        told = load_many(ids[start : start + _BATCH])
        actions = blob_store.get_many({story.digest for story in told})
        for story in stalls.working_through(told):
            yield story, Action.model_validate_json(actions[story.digest])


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
    if type in DECISIONS:
        sql.insert("ledger_decision", decision_columns(entry))
    return entry


def changing_columns(story: Story) -> dict[str, Any]:
    terms = story.terms
    approvers = [*story.approvals, *(grants.origin(g.grant) for g in story.granted.values())]
    return {
        "state": story.state,
        "rule": terms.rule or "",
        "risk": terms.risk,
        "team": terms.team or "",
        "escalated_to": "".join(story.teams[1:]),
        "assignee": story.assignee or "",
        "independent": terms.independent,
        "approvers": f" {' '.join(approvers)} ",
        "approvals": len(story.approvals),
        "approvals_needed": story.needed,
        "outcome": story.outcome or "",
        "follow_up": story.loose_end or (story.state in UNDECIDED and story.shortfall > 0),
        "changed_at": story.last_move.time,
        "expires_at": story.expires_at,
        "resumes_at": story.resumes_at,
        "due_at": story.due_at,
    }


def choice(entry: Entry) -> Any:
    return DECISIONS[entry.type] or entry.data["decision"]


def decision_columns(entry: Entry) -> dict[str, Any]:
    told = {name: entry.data.get(name, False) for name in ("preset", "bulk")}
    told |= {"decision": choice(entry), "milliseconds": entry.data.get("milliseconds")}
    whose = {"entry_id": entry.index, "gate_id": int(entry.gate or 0), "actor": entry.actor}
    return told | whose | {"time": entry.time}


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
        "project": story.opened.project or "",
        "amended": bool(story.opened.amends),
        "origin": story.opening.origin or "",
        "key": story.opened.key or "",
        "created_at": story.opening.time,
    }


def subject(kind: str, target: str) -> str:
    return canonical.digest(f"{kind} {target}".encode())
