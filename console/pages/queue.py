"""The queue: a list of gates, beside the one that is being looked at."""

from dataclasses import dataclass
from typing import Any, cast

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django_htmx.http import push_url

from console.pages import paging, review
from ledger import gates, reviewers
from ledger.models import Gate, User
from sayso.errors import NotFound
from sayso.moves import UNDECIDED


@dataclass(frozen=True)
class View:
    name: str
    title: str
    gates: QuerySet[Gate]
    empty: str
    counted: bool = True

    def count(self) -> int:
        return self.gates.count()


def views(user: User) -> list[View]:
    """Open gates come oldest first, and settled ones latest first."""
    waiting = Gate.objects.order_by("id")
    settled = Gate.objects.exclude(state__in=UNDECIDED).order_by("-changed_at")
    found = [
        View("team", "Team", waiting.filter(state="pending"), "No gate is waiting for anyone."),
        View("deferred", "Deferred", waiting.filter(state="deferred"), "Nothing is deferred."),
        View("decided", "Decided", settled, "Nothing has been decided yet.", counted=False),
    ]
    mine = View(
        "mine", "Needs me", reviewers.waiting_for(user).order_by("id"), "Nothing needs you."
    )
    return [mine, *found] if user.may_decide else found


def chosen_view(request: HttpRequest, among: list[View]) -> View:
    return next((view for view in among if view.name == request.GET.get("view")), among[0])


def require_gate(gate_id: int) -> None:
    if gates.agent_of(gate_id) is None:
        raise NotFound(f"There is no gate {gate_id}.")


def screen(
    request: HttpRequest,
    gate_id: int | None,
    status: int = 200,
    after: int | None = None,
    **extra: Any,
) -> HttpResponse:
    """With no gate named, shows the first in the list, or the one that follows `after`."""
    user = cast(User, request.user)
    gates.catch_up()
    tabs = views(user)
    view, start = chosen_view(request, tabs), paging.number(request, "start") or 0
    rows = list(view.gates[start : start + paging.PAGE + 1])
    if after is not None:
        others = view.gates.exclude(pk=after).values_list("pk", flat=True)
        gate_id = others.filter(pk__gt=after).first() or others.first()
    shown = gate_id or (rows[0].pk if rows and after is None else None)
    counts = {tab.name: tab.count() for tab in tabs if tab.counted}
    context = {
        "section": "queue",
        "tabs": [(tab, counts.get(tab.name)) for tab in tabs],
        "waiting": counts[tabs[0].name],
        "view": view,
        "query": query(view, tabs, start),
        "rows": rows[: paging.PAGE],
        "earlier": query(view, tabs, max(start - paging.PAGE, 0)) if start else None,
        "later": query(view, tabs, start + paging.PAGE) if len(rows) > paging.PAGE else None,
        "named": gate_id is not None,
        "shown": shown,
        "review": review.Review(shown, user) if shown else None,
        "layout": "parts/fragment.html" if "HX-Request" in request.headers else "base.html",
    }
    response = render(request, "queue.html", context | extra, status=status)
    address = (f"/gates/{shown}/" if shown else "/") + query(view, tabs, start)
    return response if after is None else push_url(response, address)


def query(view: View, among: list[View], start: int = 0) -> str:
    parts = [f"view={view.name}"] * (view is not among[0]) + [f"start={start}"] * bool(start)
    return "?" + "&".join(parts) if parts else ""


@require_safe
def queue(request: HttpRequest, gate_id: int | None = None) -> HttpResponse:
    if gate_id is not None:
        require_gate(gate_id)
    return screen(request, gate_id, after=paging.number(request, "after"))
