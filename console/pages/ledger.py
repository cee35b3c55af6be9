"""The ledger's entries and blobs, and its alarm."""

import json
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from console import feed
from console.accounts import signed_in
from console.pages import paging
from ledger import audit, blobs, checkpoints, log, reviewers, trust
from ledger.models import Entry, Gate
from sayso.errors import Forbidden, LedgerBroken, NotFound
from sayso.text import readable, shorten
from workers import projections, sentences

_WAIT = 25
_SHOWN = 20_000


def frame(tab: str) -> dict[str, Any]:
    """What every page of the ledger has."""
    checkpoint = checkpoints.last()
    return {
        "section": "ledger",
        "tab": tab,
        "checkpoint": checkpoint,
        "root": checkpoint and b64encode(checkpoint.root).decode(),
        "key": trust.keys().current,
        "alarm": trust.alarm(),
    }


def _read(row: Entry) -> dict[str, Any]:
    """A damaged entry is shown as damaged: this is where people come to look at one."""
    try:
        entry = trust.decode(row.leaf.encode(), row.index)
    except LedgerBroken as error:
        trust.raise_alarm(error)
        return {"row": row, "damage": str(error)}
    sentence = sentences.sentence(entry)
    said = next((entry.blobs[n] for n in ("reason", "comment", "detail") if n in entry.blobs), None)
    return {"row": row, "entry": entry, "sentence": sentence, "reason": said}


def describe(rows: Sequence[Entry]) -> list[dict[str, Any]]:
    described = [_read(row) for row in rows]
    reasons = blobs.get_many({item["reason"] for item in described if item.get("reason")})
    named = Gate.objects.filter(pk__in={row.gate for row in rows if row.gate.isdecimal()})
    gates = {str(gate["pk"]): gate for gate in named.values("pk", "summary", "amended")}
    for item in described:
        item["reason"] = shorten(readable(reasons.get(item.get("reason", ""), b"")), 300)
        item["gate"] = gates.get(item["row"].gate)
    return described


@require_safe
def entries(request: HttpRequest) -> HttpResponse:
    filters = paging.filters(request, ("gate", "run", "type", "actor"))
    columns = {
        "origin" if k == "run" else k: f"run:{v}" if k == "run" else v for k, v in filters.items()
    }
    page, before = paging.newest(request, Entry.objects.filter(**columns))
    context = {"items": describe(page), "before": before, "filters": filters}
    return render(request, "audit/entries.html", frame("entries") | context)


@require_safe
def entry(request: HttpRequest, index: int) -> HttpResponse:
    row = Entry.objects.filter(pk=index).first()
    if row is None:
        raise NotFound(f"There is no entry {index}.")
    context = _read(row)
    context.update(section="ledger", hash=bytes(row.hashes)[:32].hex())
    if "entry" in context:
        named = context["entry"].blobs
        contents = blobs.stored(named.values())
        redacted = blobs.redactions({*named.values()} - contents.keys())
        context["pretty"] = json.dumps(json.loads(row.leaf), ensure_ascii=False, indent=2)
        context["blobs"] = [
            (
                name,
                d,
                redacted.get(d),
                len(content := contents.get(d, b"")),
                _preview(name, content),
            )
            for name, d in named.items()
        ]
    context["next"] = index + 1 if index + 1 < log.size() else None
    return render(request, "audit/entry.html", context)


def _preview(name: str, content: bytes) -> str:
    return "" if name == "bundle" or len(content) > _SHOWN else readable(content)


@require_safe
def blob(request: HttpRequest, digest: str) -> HttpResponse:
    if not (found := digest.isprintable() and blobs.stored([digest])):
        raise NotFound("There is no such blob.")
    response = HttpResponse(found[digest], "text/plain; charset=utf-8")
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response


@require_POST
def lift_alarm(request: HttpRequest) -> HttpResponse:
    if not (user := signed_in(request)).is_admin:
        raise Forbidden("Only an admin can lift the alarm.")
    audit.lift_alarm(projections.verify, reason=request.POST.get("reason", ""), actor=user.actor)
    return redirect("entries")


@require_safe
def changes(request: HttpRequest) -> HttpResponse:
    """Answers once the verified ledger is longer than `after`, so that a page can refresh."""
    checkpoint = checkpoints.last()
    size = checkpoint.size if checkpoint else 0
    waiting = reviewers.waiting_for(signed_in(request)).count()
    response = JsonResponse({"size": size, "waiting": waiting})
    if size <= (paging.number(request, "after") or 0):
        feed.provisional(response, feed.Wait(feed.CHECKPOINT, _WAIT))
    return response
