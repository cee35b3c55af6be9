"""What every response gets on its way out."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRefresh

from console import failures
from ledger import trust
from sayso.errors import LedgerBroken, SaysoError

logger = logging.getLogger(__name__)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Boundary:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._get_response(request)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = failures.respond(request, 405, f"This address takes {allowed}.")
            response["Allow"] = allowed
        signed_out = response.get("Location", "").startswith(settings.LOGIN_URL)
        if signed_out and "HX-Request" in request.headers:
            response = HttpResponseClientRefresh()
        response.setdefault("Content-Security-Policy", _POLICY)
        response["Cache-Control"] = "no-store"
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, LedgerBroken):
            trust.raise_alarm(error)
        if isinstance(error, SaysoError):
            return failures.explain(request, error)
        if isinstance(error, InterfaceError | OperationalError):
            logger.error("The database failed: %s", error)
            return failures.respond(request, 503, "The database is not available. Try again.")
        return None
