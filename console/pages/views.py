"""Which gates the queue lists: a view, narrowed by the filters in the address."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from console.pages import paging
from ledger import reviewers
from ledger.models import Gate, User
from sayso.states import UNDECIDED
from workers.models import Finding
from workers.triage import findings

FILTERS = ("q", "kind", "agent", "team", "project", "risk", "rule")


@dataclass(frozen=True)
class View:
    name: str
    title: str
    gates: Callable[[User], QuerySet[Gate]]
    empty: str
    help: str


def _oldest(**only: object) -> QuerySet[Gate]:
    """Open gates come oldest first."""
    return Gate.objects.filter(**only).exclude(kind="finding").order_by("id")


def _settled(**only: object) -> QuerySet[Gate]:
    return Gate.objects.filter(**only).exclude(state__in=UNDECIDED).order_by("-changed_at")


_ARRIVING = (
    "Gates appear here as agents ask. Start a run with `sayso run issue.md`, "
    "or have an agent post to `/api/v1/gates`."
)
_MINE = View(
    "mine",
    "Needs me",
    lambda user: reviewers.waiting_for(user).order_by("id"),
    "Nothing needs you.",
    _ARRIVING,
)
_QUEUE = [
    View("team", "Team", lambda _: _oldest(state="pending"), "No gate is waiting.", _ARRIVING),
    View(
        "deferred",
        "Deferred",
        lambda _: _oldest(state="deferred"),
        "Nothing is deferred.",
        "Press `d` on a gate to put it off. It comes back by itself, before it expires.",
    ),
    View(
        "decided",
        "Decided",
        lambda _: _settled(),
        "Nothing has been decided yet.",
        "Every gate that is approved, rejected, withdrawn or expired stays here.",
    ),
    View(
        "follow",
        "Follow up",
        lambda _: _oldest(follow_up=True),
        "Nothing to follow up.",
        "Unused approvals, unknown outcomes and quorums that cannot be met come here.",
    ),
]
_INBOX = [
    View(
        "inbox",
        "Open",
        lambda _: findings.inbox().filter(state="pending"),
        "The inbox is empty.",
        "Findings appear here after a scan. Run `sayso triage`, or add a `sayso schedule`.",
    ),
    View(
        "inbox-deferred",
        "Deferred",
        lambda _: findings.inbox().filter(state="deferred"),
        "No finding is deferred.",
        "Press `d` on a finding to put it off. It comes back by itself.",
    ),
    View(
        "inbox-settled",
        "Settled",
        lambda _: _settled(kind="finding").exclude(state="withdrawn", finding=None),
        "No finding has been settled yet.",
        "Those that were started or dismissed, or whose cause has gone, stay here.",
    ),
]


class Listing:
    def __init__(self, request: HttpRequest, user: User, showing: int | None = None) -> None:
        self.inbox = request.path == "/inbox/" or request.GET.get("view", "").startswith("inbox")
        if showing and "view" not in request.GET:
            self.inbox = Gate.objects.filter(pk=showing, kind="finding").exists()
        self.views = _INBOX if self.inbox else [_MINE] * user.may_decide + _QUEUE
        self.view = next(
            (v for v in self.views if v.name == request.GET.get("view")), self.views[0]
        )
        self.start = paging.number(request, "start") or 0
        self.filters = paging.filters(request, FILTERS)
        self._user = user

    @cached_property
    def gates(self) -> QuerySet[Gate]:
        return self.narrow(self.view.gates(self._user))

    def of(self, view: View) -> QuerySet[Gate]:
        return self.gates if view is self.view else self.narrow(view.gates(self._user))

    def after(self, gate: int) -> int | None:
        """The gate to show next, once that one is settled."""
        others = self.gates.exclude(pk=gate).values_list("pk", flat=True)
        later = Q(pk__gt=gate)
        if self.inbox and (finding := Finding.objects.filter(gate=gate).first()):
            later = Q(finding__rank__gt=finding.rank) | (later & Q(finding__rank=finding.rank))
        return others.filter(later).first() or others.first()

    def narrow(self, gates: QuerySet[Gate]) -> QuerySet[Gate]:
        exact = dict(self.filters)
        for word in exact.pop("q", "").split()[:10]:
            found = Q(summary__icontains=word) | Q(target__icontains=word) | Q(kind=word.lower())
            number = word.removeprefix("#")
            by_id = Q(pk=int(number)) if number.isdecimal() and len(number) < 19 else Q()
            gates = gates.filter(found | Q(agent=word.lower()) | by_id)
        if team := exact.pop("team", ""):
            gates = gates.filter(Q(team=team) | Q(escalated_to=team))
        return gates.filter(**exact)

    def query(self, view: View | None = None, start: int | None = None) -> str:
        """The address of this list, or of another view or page under the same filters."""
        start = (0 if view else self.start) if start is None else start
        name = "" if (view := view or self.view) is self.views[0] and not self.inbox else view.name
        given = {key: v for key, v in {"view": name, **self.filters, "start": start}.items() if v}
        return f"?{urlencode(given)}" if given else ""
