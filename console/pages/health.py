"""What machines ask a server: load balancers, container engines and Prometheus."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from console import failures
from ledger import agents, log, signing, trust
from sayso.errors import LedgerBroken, SaysoError

PATHS = ("/healthz", "/readyz", "/metrics")


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    """200 only if the database answers."""
    log.size()
    return HttpResponse("ok\n", "text/plain")


@login_not_required
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    """200 only if this server holds the ledger's present key, too. A broken ledger leaves it ready:
    every server would fail alike, and people must be able to reach the alarm."""
    try:
        signing.signer(trust.fresh_keys().current)
    except LedgerBroken:
        pass
    except SaysoError:
        return HttpResponse("This server's home lacks the ledger's key.\n", "text/plain", 503)
    return HttpResponse("ok\n", "text/plain")


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    caller = agents.authenticate(token) if scheme.lower() == "bearer" else None
    if caller and caller.watcher:
        # Only a server that is scraped spends the time and memory on Prometheus's client.
        from console.metrics import respond

        return respond()
    detail = "Send a watcher's token as `Authorization: Bearer TOKEN`."
    response = failures.problem(403 if caller else 401, detail)
    response["WWW-Authenticate"] = "Bearer"
    return response
