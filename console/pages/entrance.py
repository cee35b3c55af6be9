"""One-time links."""

from django.contrib.auth import login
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
        raise
    if link.user is None and request.method == "GET":
        return render(request, "first_admin.html")
    name, password = request.POST.get("login", ""), request.POST.get("password", "")
    try:
        if request.POST.get("again", password) != password:
            raise BadInput("The two passwords differ.")
        login(request, links.use(secret, name, password))
    except BadInput as error:
        return render(request, "first_admin.html", {"problem": error, "login": name}, status=422)
    return redirect("queue")
