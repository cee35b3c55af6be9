from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse

from ledger import log


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    """200 only if the database answers."""
    log.size()
    return HttpResponse("ok\n", "text/plain")
