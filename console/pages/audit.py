"""The auditor's pages: gates by any filter, one gate's timeline, a period's report, and exports."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from urllib.parse import urlencode

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from console import spreadsheets
from console.inquiries import DECISIONS, Inquiry
from console.pages import ledger, paging, queue
from console.pages.review import Shown
from ledger import exports, gates, records
from ledger.models import Agent, Entry, User
from sayso.entries import SIGNED_TYPES

_REPORTED = 500
_CHUNK = 1 << 17
_CHANGES = [t for t in SIGNED_TYPES if not t.startswith(("gate.", "roster.", "run."))]


@require_safe
def inquire(request: HttpRequest) -> HttpResponse:
    if request.GET.keys() & {"gate", "run"}:
        return ledger.entries(request)
    gates.catch_up()
    inquiry = Inquiry(request)
    page, before = paging.newest(request, inquiry.gates.only("id"))
    context = {
        "filters": inquiry.filters,
        "records": records.of_ids(gate.pk for gate in page),
        "before": before,
        "choices": {
            "person": User.objects.order_by("username").values_list("username", flat=True),
            "agent": Agent.objects.order_by("name").values_list("name", flat=True),
            "decision": list(DECISIONS),
        },
        "week_ago": timezone.localdate() - timedelta(days=7),
    }
    return render(request, "audit/gates.html", ledger.frame("gates") | context)


@require_safe
def timeline(request: HttpRequest, gate_id: int) -> HttpResponse:
    queue.require_gate(gate_id)
    shown = Shown(records.of(gates.present(gate_id)))
    rows = Q(gate=str(gate_id))
    if shown.run:
        opening = shown.story.opening
        rows |= Q(origin=opening.origin, gate="", index__lt=opening.index)
    latest = list(Entry.objects.filter(rows).order_by("-index")[:_REPORTED])
    context = {"review": shown, "items": ledger.describe(latest[::-1]), "most": _REPORTED}
    return render(request, "audit/timeline.html", ledger.frame("") | context)


@require_safe
def report(request: HttpRequest) -> HttpResponse:
    inquiry, today = Inquiry(request), timezone.localdate()
    if not (inquiry.start and inquiry.end):
        period = {"from": str(today - timedelta(days=29)), "to": str(today)}
        return redirect(f"{request.path}?{urlencode(period | inquiry.filters)}")
    gates.catch_up()
    chosen = inquiry.gates.order_by("id")
    done = Q(state="redeemed", approvals_needed__gt=0)
    counts = {name: Count("id", filter=test) for name, test in DECISIONS.items()}
    figures = chosen.aggregate(asked=Count("id"), done=Count("id", filter=done), **counts)
    sections = [
        ("Done with people’s approval", done, figures["done"]),
        (
            "Refused by people",
            DECISIONS["rejected"] | DECISIONS["revoked"],
            figures["rejected"] + figures["revoked"],
        ),
        (
            "Approved and never used, or of unknown outcome",
            DECISIONS["unused"] | DECISIONS["unknown"],
            figures["unused"] + figures["unknown"],
        ),
    ]
    changes = Entry.objects.filter(inquiry.during("time", "time"), type__in=_CHANGES)
    context = {
        "filters": inquiry.filters,
        "figures": figures,
        "sections": [
            (title, records.load(chosen.filter(test)[:_REPORTED]), total)
            for title, test, total in sections
        ],
        "items": ledger.describe(list(changes.order_by("index")[:_REPORTED])),
        "changes": changes.count(),
    }
    return render(request, "audit/report.html", ledger.frame("report") | context)


@require_safe
def receipt(request: HttpRequest, gate_id: int) -> StreamingHttpResponse:
    queue.require_gate(gate_id)
    text = exports.receipt(gate_id).model_dump_json()
    return _download(f"sayso-gate-{gate_id}.json", "application/json", [text])


@require_safe
def export(request: HttpRequest) -> StreamingHttpResponse:
    return _download("sayso-ledger.jsonl", "application/jsonl", exports.export())


@require_safe
def spreadsheet(request: HttpRequest) -> StreamingHttpResponse:
    gates.catch_up()
    return _download("sayso-gates.csv", "text/csv", spreadsheets.lines(Inquiry(request).gates))


def _download(name: str, type: str, lines: Iterable[str]) -> StreamingHttpResponse:
    """No query is left open between two parts, so a slow reader holds nothing."""

    def parts() -> Iterator[bytes]:
        part = bytearray()
        for line in lines:
            part += line.encode()
            if len(part) >= _CHUNK:
                yield bytes(part)
                part.clear()
        yield bytes(part)

    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(parts(), f"{type}; charset=utf-8", headers=headers)
