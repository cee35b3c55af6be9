"""The gates that an auditor's filters pick out."""

import re
from datetime import date, datetime, time, timedelta

from django.db.models import F, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from console.pages import paging
from ledger import search
from ledger.models import Decision, Entry, Gate
from sayso.errors import BadInput

FILTERS = ("q", "person", "agent", "kind", "target", "decision", "from", "to")
_APPROVED = Q(approvals__gte=F("approvals_needed"), approvals_needed__gt=0)
DECISIONS = {
    "approved": _APPROVED,
    "rejected": Q(state="rejected"),
    "revoked": Q(state="revoked"),
    "amended": Q(state="superseded"),
    "allowed": Q(approvals_needed=0) & ~Q(state="denied"),
    "denied": Q(state="denied"),
    "undecided": Q(state__in=["pending", "deferred", "expired", "withdrawn"]) & ~_APPROVED,
    "unused": _APPROVED & Q(state__in=["expired", "withdrawn"]),
    "unknown": Q(outcome="unknown"),
}
_THEIR_OWN = {"approved": "approve", "rejected": "reject", "revoked": "revoke", "amended": "amend"}


class Inquiry:
    def __init__(self, request: HttpRequest) -> None:
        self.filters = paging.filters(request, FILTERS)
        self.start, self.end = self._midnight("from", 0), self._midnight("to", 1)
        if self.filters.get("decision", "approved") not in DECISIONS:
            raise BadInput(f"`decision` is one of {', '.join(DECISIONS)}.")

    def _midnight(self, name: str, days_after: int) -> datetime | None:
        """Dates are the viewer's, and both ends are included."""
        if name not in self.filters:
            return None
        try:
            day = date.fromisoformat(self.filters[name]) + timedelta(days=days_after)
            if day.year < 1970:
                raise ValueError(day)
        except (ValueError, OverflowError):
            raise BadInput(f"`{name}` must be a date, as in 2027-01-31.") from None
        return datetime.combine(day, time(), timezone.get_current_timezone())

    def during(self, began: str, ended: str) -> Q:
        """Whatever overlaps the period."""
        early = Q(**{f"{ended}__gte": self.start}) if self.start else Q()
        return early & (Q(**{f"{began}__lt": self.end}) if self.end else Q())

    @property
    def gates(self) -> QuerySet[Gate]:
        given = self.filters
        gates = Gate.objects.filter(self.during("created_at", "changed_at"))
        gates = gates.filter(
            **{name: given[name].lower() for name in ("agent", "kind") if name in given}
        )
        if target := given.get("target"):
            gates = gates.filter(_fitting(target))
        if decision := given.get("decision"):
            gates = gates.filter(DECISIONS[decision])
        if person := given.get("person"):
            gates = gates.filter(_by(f"user:{person.lower()}", _THEIR_OWN.get(decision or "")))
        return search.narrow(gates, given["q"]) if "q" in given else gates


def _fitting(pattern: str) -> Q:
    """As in a rule, `*` stands for anything."""
    if "*" not in pattern:
        return Q(target=pattern)
    parts = pattern.split("*")
    if len(parts) > 4:
        raise BadInput("`target` can have at most three `*`.")
    ends = {"target__startswith": parts[0], "target__endswith": parts[-1]}
    plain = Q(**{end: text for end, text in ends.items() if text})
    escaped = (
        re.sub(r"[^\w]", lambda c: "\\" + c[0] if c[0].isascii() else c[0], part) for part in parts
    )
    return plain & Q(target__regex=f"(?s)^{'.*'.join(escaped)}$")


def _by(actor: str, decision: str | None) -> Q:
    theirs = Decision.objects.filter(actor=actor, **{"decision": decision} if decision else {})
    in_person = Q(pk__in=theirs.values("gate"))
    # Looking for a grant's approvals reads every gate.
    granted = Entry.objects.filter(type="grant.given").values_list("actor", flat=True)
    if decision in (None, "approve") and actor in granted:
        return in_person | Q(approvers__contains=f" {actor} ")
    return in_person
