"""One-time links. Opening one spends nothing, since chat and mail services open links too."""

from allauth.account.utils import perform_login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from ledger import links
from sayso.errors import BadInput, NotFound


@login_not_required
@require_http_methods(["GET", "POST"])
def enter(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = links.find(secret)
    except NotFound:
        if request.user.is_authenticated:
            return redirect("queue")
        return render(request, "spent_link.html", status=404)
    name, password = request.POST.get("login", ""), request.POST.get("password", "")
    context = {"invited": link.user, "login": name}
    if request.method == "GET" and not link.direct:
        return render(request, "entrance.html", context)
    try:
        if request.POST.get("again", password) != password:
            raise BadInput("The two passwords differ.")
        signed_in: HttpResponse = perform_login(request, links.use(secret, name, password))
    except BadInput as error:
        return render(request, "entrance.html", context | {"problem": error}, status=422)
    return signed_in
