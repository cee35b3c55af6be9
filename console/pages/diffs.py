"""The parts of a diff that a page did not hold at first."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from console import diffs
from console.pages import paging
from ledger.models import Blob
from sayso.errors import NotFound


@require_safe
def more(request: HttpRequest, digest: str) -> HttpResponse:
    """The start of a diff or, with `file`, the next part of one file in it."""
    index = paging.number(request, "file")
    if not (digest.isprintable() and Blob.objects.filter(pk=digest).exists()):
        raise NotFound("There is no such diff.")
    if index is None:
        parts = diffs.parts(diffs.files(digest))
        return render(request, "parts/diff.html", {"digest": digest, "parts": parts})
    found = diffs.parts(
        diffs.files(digest)[index : index + 1], paging.number(request, "start") or 0
    )
    if not found:
        raise NotFound("The diff has no such file.")
    return render(request, "parts/diff_lines.html", {"digest": digest, "part": found[0]})
