"""The rows of the queue. They are drawn here because, as a template, they took half of the page's
time, and the page is drawn at every key press."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.safestring import SafeString

from console.markup import exact, filled
from console.templatetags.display import kind_tag, outdated, tag, when
from ledger.models import Gate
from sayso import durations
from sayso.actions import PUSHING_KINDS
from sayso.sentences import actor_name
from sayso.states import UNDECIDED
from sayso.text import shorten

_COLUMNS = (
    *("pk", "state", "kind", "risk", "target", "summary", "note", "context", "requester", "agent"),
    *("origin", "amended", "team", "escalated_to", "assignee", "approvals", "approvals_needed"),
    *("outcome", "follow_up", "created_at", "changed_at", "expires_at", "resumes_at"),
)
_BAD_NEWS = ("red main", "source failed", "paused")
_ROW = """<a class="row" data-gate="{0}" href="/gates/{0}/{1}" hx-boost="true"{2}>
  <span class="line">{3} {4} {5}</span>
  <b>{6}</b>{7}
  <span class="line dim"><span>{8}</span> {9}</span>
</a>"""


def load(gates: QuerySet[Gate]) -> list[Any]:
    return list(gates.values_list(*_COLUMNS, named=True))


def draw(gates: list[Any], shown: int | None, query: str) -> SafeString:
    return SafeString("\n".join(_row(gate, gate.pk == shown, query) for gate in gates))


def _row(gate: Any, current: bool, query: str) -> SafeString:
    ours = gate.requester == gate.origin
    asker = actor_name(gate.requester) if gate.origin else gate.agent
    return filled(
        _ROW,
        gate.pk,
        query,
        SafeString(' aria-current="true"' * current),
        kind_tag(gate.kind, gate.risk, ours),
        _standing(gate),
        _time(gate),
        exact(shorten(gate.summary, 120)),
        outdated() if gate.amended else "",
        exact(gate.context if ours else f"{asker} · {shorten(gate.target, 60)}"),
        _holder(gate),
    )


def _span(classes: str, text: object) -> SafeString:
    return filled('<span class="{}">{}</span>', classes, text)


def _standing(gate: Any) -> SafeString:
    if gate.state not in UNDECIDED:
        said, unused = tag(gate.outcome or gate.state), gate.follow_up and not gate.outcome
        return said + _span("dim", "approved, never used") if unused else said
    if gate.follow_up:
        return _span("bad", "quorum cannot be met")
    if gate.approvals_needed > 1:
        return _span("dim", f"{gate.approvals} of {gate.approvals_needed} approvals")
    if gate.kind in PUSHING_KINDS:
        return _span("ok", gate.note)
    return _span("bad" if gate.kind == "escalation" or gate.note in _BAD_NEWS else "dim", gate.note)


def _time(gate: Any) -> SafeString:
    if gate.state not in UNDECIDED:
        return _span("push dim", when(gate.changed_at))
    if gate.resumes_at:
        return _span("push dim", filled("back {}", when(gate.resumes_at)))
    if (left := (gate.expires_at - timezone.now()).total_seconds()) < 3600:
        return _span("push bad", f"{durations.describe(max(round(left), 0))} left")
    return _span("push dim", when(gate.created_at))


def _holder(gate: Any) -> str:
    if gate.assignee:
        return _span("push", f"{actor_name(gate.assignee)} has it")
    if gate.team:
        return _span("push", " + ".join(filter(None, [gate.team, gate.escalated_to])))
    return ""
