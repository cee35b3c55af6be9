"""Adding a passkey. The account page lists and removes them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from console import accounts, ceremonies
from ledger import passkeys


@require_http_methods(["GET", "POST"])
def add(request: HttpRequest) -> HttpResponse:
    accounts.require_fresh_sign_in(request)
    if request.method == "GET":
        return render(
            request, "passkeys/add.html", {"options": ceremonies.begin_enrolment(request)}
        )
    user = accounts.signed_in(request)
    passkeys.enrol(user, ceremonies.created(request), ceremonies.assertion(user, request.POST))
    return redirect("settings")
