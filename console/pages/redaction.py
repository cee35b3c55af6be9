"""Finding the blobs that hold some text, and redacting them."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from console.accounts import signed_in
from console.pages import ledger
from ledger import redactions
from sayso.errors import BadInput, Forbidden, NotFound, Refused


@require_http_methods(["GET", "POST"])
def redact(request: HttpRequest) -> HttpResponse:
    """The text to look for is posted, to keep it out of addresses and logs."""
    if not (user := signed_in(request)).is_admin:
        raise Forbidden("Only an admin can redact.")
    digests = (request.POST or request.GET).getlist("blob")
    context: dict[str, Any] = {"reason": request.POST.get("reason", "")}
    status = 200
    try:
        if "text" in request.POST:
            context |= {"found": redactions.containing(request.POST["text"]), "searched": True}
        else:
            context["found"] = [redactions.locate(digest) for digest in digests]
            if request.POST:
                redactions.redact(digests, reason=context["reason"], user=user)
                context = {"redacted": len(digests)}
    except (BadInput, NotFound, Refused) as error:
        context["problem"], status = str(error), error.status
    return render(request, "audit/redact.html", ledger.frame("redact") | context, status=status)
