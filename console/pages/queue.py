"""The queue: a list of gates, beside the one that is being looked at."""

from typing import Any

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django_htmx.http import push_url

from console.accounts import signed_in
from console.pages import paging, rows
from console.pages.review import Review
from console.pages.views import Listing
from ledger import gates, passkeys, reviewers
from ledger.models import Agent, Team
from sayso.errors import NotFound
from sayso.scans import Survey
from workers.models import Project, Scan


def require_gate(gate_id: int) -> None:
    if gates.agent_of(gate_id) is None:
        raise NotFound(f"There is no gate {gate_id}.")


def _last_scans() -> list[tuple[Scan, Survey]]:
    latest = Scan.objects.filter(survey__isnull=False).values("project").annotate(last=Max("id"))
    scans = Scan.objects.filter(pk__in=latest.values("last")).select_related("project")
    return [(scan, Survey.model_validate(scan.survey)) for scan in scans.order_by("project__name")]


def screen(
    request: HttpRequest,
    gate_id: int | None,
    status: int = 200,
    after: int | None = None,
    **extra: Any,
) -> HttpResponse:
    """With no gate named, shows the first in the list, or the one that follows `after`."""
    user = signed_in(request)
    gates.catch_up()
    listing = Listing(request, user, gate_id)
    start, first = listing.start, listing.views[0]
    found = rows.load(listing.gates[start : start + paging.PAGE + 1])
    page, query = found[: paging.PAGE], listing.query()
    if after is not None:
        gate_id = listing.after(after)
    shown = gate_id or (page[0].pk if page and after is None else None)
    counted = (view for view in listing.views if view.name not in ("decided", "inbox-settled"))
    counts = {view.name: listing.of(view).count() for view in counted}
    context = {
        "section": "inbox" if listing.inbox else "queue",
        "scans": _last_scans() if listing.inbox else [],
        "listing": listing,
        "view": listing.view,
        "tabs": [(view, counts.get(view.name), listing.query(view)) for view in listing.views],
        "waiting": None
        if listing.filters or listing.inbox
        else counts[first.name] * user.may_decide,
        "choices": {
            name: model.objects.order_by("name").values_list("name", flat=True)
            for name, model in (("agent", Agent), ("team", Team), ("project", Project))
        },
        "recoveries": passkeys.lately_lost(),
        "query": query,
        "rows": rows.draw(page, shown, query),
        "routine": (listing.view.name == "mine")
        * sum(reviewers.suits_bulk(row.kind, row.risk) for row in page),
        "earlier": listing.query(start=max(start - paging.PAGE, 0)) if start else None,
        "later": listing.query(start=start + paging.PAGE) if len(found) > paging.PAGE else None,
        "named": gate_id is not None,
        "shown": shown,
        "review": Review(shown, user) if shown else None,
        "layout": "parts/fragment.html" if "HX-Request" in request.headers else "base.html",
    }
    response = render(request, "queue.html", context | extra, status=status)
    address = (f"/gates/{shown}/" if shown else "/") + query
    return response if request.method == "GET" and after is None else push_url(response, address)


@require_safe
def queue(request: HttpRequest, gate_id: int | None = None) -> HttpResponse:
    if gate_id is not None:
        require_gate(gate_id)
    return screen(request, gate_id, after=paging.number(request, "after"))
