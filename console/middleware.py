"""What every response gets on its way out."""

import logging
from collections.abc import Callable
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRefresh
from requests import RequestException

from console import ceremonies, failures
from console.pages import health
from ledger import trust
from sayso.errors import LedgerBroken, SaysoError
from sayso.passkeys import PasskeyNeeded

logger = logging.getLogger(__name__)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)


class Boundary:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path in health.PATHS:
            # Machines call a server by its address. These pages make no use of the name.
            request.META["HTTP_HOST"] = "localhost"
        response = self._get_response(request)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = failures.respond(request, 405, f"This address takes {allowed}.")
            response["Allow"] = allowed
        signed_out = response.get("Location", "").startswith(settings.LOGIN_URL)
        if signed_out and "HX-Request" in request.headers:
            response = HttpResponseClientRefresh()
        response.setdefault("Content-Security-Policy", _POLICY + _providers(request))
        response["Cache-Control"] = "no-store"
        return response

    def process_view(self, request: HttpRequest, view: object, *_: object) -> HttpResponse | None:
        """Django hands `process_exception` only a view's errors, and sign-in is checked before."""
        try:
            if getattr(view, "login_required", True):
                bool(request.user)
        except (InterfaceError, OperationalError) as error:
            return self.process_exception(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, PasskeyNeeded):
            return ceremonies.ask(request, error.statements)
        if isinstance(error, LedgerBroken):
            trust.raise_alarm(error)
        if isinstance(error, SaysoError):
            return failures.explain(request, error)
        if isinstance(error, InterfaceError | OperationalError):
            logger.error("The database failed: %s", error)
            return failures.respond(request, 503, "The database is not available. Try again.")
        if isinstance(error, RequestException):
            logger.error("The single sign-on provider failed: %s", error)
            return failures.respond(request, 502, "The single sign-on provider did not answer.")
        return None


def _providers(request: HttpRequest) -> str:
    """A form's redirects count as its action, and a provider may sign in at any address."""
    issuer = urlsplit(settings.SAYSO_OIDC_ISSUER)
    signs_in = request.path.startswith("/accounts/") or request.path == "/settings/"
    return f" https: {issuer.scheme}://{issuer.netloc}" if issuer.netloc and signs_in else ""


def in_viewers_zone(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Times are kept in UTC, and shown in the zone that the browser has put in a cookie."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (name := request.COOKIES.get("zone")):
            return get_response(request)
        try:
            zone = ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            return get_response(request)
        with timezone.override(zone):
            return get_response(request)

    return middleware
