"""Many routine gates on one page. Each is shown exactly, and each approval is its own entry."""

import re
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console import ceremonies
from console.accounts import signed_in
from console.pages import paging, queue
from console.pages.review import Shown
from console.pages.views import Listing
from ledger import gates, records, reviewers
from sayso.errors import BadInput, Forbidden, NotFound, Refused
from sayso.passkeys import Assertion, PasskeyNeeded

_TICKED = re.compile(r"([0-9]{1,18}) (sha256:[0-9a-f]{64}) ([0-9]{1,18})")


def page(request: HttpRequest, status: int = 200, **extra: Any) -> HttpResponse:
    """It is not live: nothing joins the list after the person has started to read it."""
    gates.catch_up()
    listing = Listing(request, user := signed_in(request))
    mine = listing.narrow(reviewers.routine(reviewers.waiting_for(user))).order_by("id")
    context = {
        "section": "queue",
        "listing": listing,
        "items": [Shown(record) for record in records.load(mine[: paging.PAGE])],
        "presets": reviewers.PRESETS,
    }
    return render(request, "bulk.html", context | extra, status=status)


def approve_ticked(
    request: HttpRequest, approve: Callable[[int, str, int, Assertion | None], None]
) -> HttpResponse:
    Listing(request, signed_in(request))
    ticked = [_TICKED.fullmatch(value) for value in request.POST.getlist("gate")]
    approved, refusals = 0, [] if ticked else ["Tick the gates to approve."]
    if not all(ticked) or len(ticked) > paging.PAGE:
        raise BadInput(f"Give up to {paging.PAGE} gates, as the page lists them.")
    assertion, unsigned = ceremonies.assertion(signed_in(request), request.POST), []
    for gate, digest, seen in (found.groups() for found in ticked if found):
        try:
            queue.require_gate(int(gate))
            approve(int(gate), digest, int(seen), assertion)
            approved += 1
        except PasskeyNeeded as needed:
            unsigned += needed.statements
        except (BadInput, Forbidden, NotFound, Refused) as error:
            refusals.append(f"Gate {gate} was not approved. {error}")
    if unsigned:
        raise PasskeyNeeded(*unsigned)
    # What they left unticked stays so.
    said = {"approved": approved, "refusals": refusals, "unticked": True}
    return page(request, 409 if refusals else 200, **said, typed=request.POST if refusals else {})
