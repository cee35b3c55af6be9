"""The ledger's pages."""

import json
import tempfile
from base64 import b64encode
from collections import defaultdict
from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console import feed
from console.accounts import signed_in
from console.pages import paging
from ledger import blobs, checkpoints, exports, home, log, reviewers, trust
from ledger import sentences as ledger_sentences
from ledger.models import Blob, Entry, Gate
from sayso import entries as wire
from sayso.errors import LedgerBroken, NotFound
from sayso.text import readable, shorten
from workers import sentences as run_sentences

_WAIT = 25
_SHOWN = 20_000
_SENTENCES = ledger_sentences.SENTENCES | run_sentences.SENTENCES


def _describe(row: Entry) -> dict[str, Any]:
    """A damaged entry is shown as damaged: this is where people come to look at one."""
    try:
        entry = wire.decode(row.leaf.encode(), row.index, trust.verifier())
    except LedgerBroken as error:
        trust.raise_alarm(error)
        return {"row": row, "damage": str(error)}
    sentence = _SENTENCES.get(entry.type, entry.type).format_map(defaultdict(str, entry.data))
    sentence = sentence.replace("check 0", "the change")
    return {"row": row, "entry": entry, "sentence": sentence, "reason": entry.blobs.get("reason")}


@require_safe
def entries(request: HttpRequest) -> HttpResponse:
    rows = Entry.objects.all()
    gate, run = paging.number(request, "gate"), paging.number(request, "run")
    if gate is not None:
        rows = rows.filter(gate=str(gate))
    if run is not None:
        rows = rows.filter(origin=f"run:{run}")
    if decisions := "decisions" in request.GET:
        rows = rows.filter(type="gate.decided")
    page, before = paging.newest(request, rows)
    described = [_describe(row) for row in page]
    reasons = blobs.get_many([item["reason"] for item in described if item.get("reason")])
    named = Gate.objects.filter(pk__in={row.gate for row in page if row.gate.isdecimal()})
    summaries = {str(pk): summary for pk, summary in named.values_list("pk", "summary")}
    for item in described:
        item["reason"] = shorten(readable(reasons.get(item.get("reason", ""), b"")), 200)
        item["summary"] = summaries.get(item["row"].gate)
    checkpoint = checkpoints.last()
    context = {
        "section": "ledger",
        "items": described,
        "before": before,
        "gate": gate,
        "run": run,
        "decisions": decisions,
        "checkpoint": checkpoint,
        "root": checkpoint and b64encode(checkpoint.root).decode(),
        "key": trust.verifier(),
        "alarm": trust.alarm(),
    }
    return render(request, "ledger.html", context)


@require_safe
def entry(request: HttpRequest, index: int) -> HttpResponse:
    row = Entry.objects.filter(pk=index).first()
    if row is None:
        raise NotFound(f"There is no entry {index}.")
    context = _describe(row)
    context.update(section="ledger", hash=bytes(row.hashes)[:32].hex())
    if "entry" in context:
        named = context["entry"].blobs
        contents = blobs.get_many(named.values())
        context["pretty"] = json.dumps(json.loads(row.leaf), ensure_ascii=False, indent=2)
        context["blobs"] = [
            (name, digest, len(contents[digest]), _preview(name, contents[digest]))
            for name, digest in named.items()
        ]
    context["next"] = index + 1 if index + 1 < log.size() else None
    return render(request, "entry.html", context)


def _preview(name: str, content: bytes) -> str:
    return "" if name == "bundle" or len(content) > _SHOWN else readable(content)


@require_safe
def blob(request: HttpRequest, digest: str) -> HttpResponse:
    if not (digest.isprintable() and Blob.objects.filter(pk=digest).exists()):
        raise NotFound("There is no such blob.")
    response = HttpResponse(blobs.get(digest), "text/plain; charset=utf-8")
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response


@require_safe
def export(request: HttpRequest) -> FileResponse:
    """Written to a file first, so that a slow download holds no database connection."""
    file = tempfile.TemporaryFile(dir=home.path())  # noqa: SIM115 (the response closes it)
    file.writelines(line.encode() for line in exports.export())
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="sayso-ledger.jsonl")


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
