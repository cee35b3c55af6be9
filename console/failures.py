"""Says what went wrong: as an RFC 9457 problem to agents, and as a page to people."""

from http import HTTPStatus

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from sayso.errors import SaysoError
from sayso.text import visible
from sayso.wire import Problem

PROBLEM = "application/problem+json"


def explain(request: HttpRequest, error: SaysoError) -> HttpResponse:
    return respond(request, error.status, str(error), error.cause)


def problem(status: int, detail: str, cause: str | None = None) -> HttpResponse:
    return HttpResponse(
        Problem.of(status, detail, cause).model_dump_json(exclude_none=True), PROBLEM, status
    )


def respond(
    request: HttpRequest, status: int, detail: str, cause: str | None = None
) -> HttpResponse:
    if request.path.startswith("/api/"):
        return problem(status, detail, cause)
    context = {"title": HTTPStatus(status).phrase, "detail": visible(detail)}
    return HttpResponse(render_to_string("failure.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return respond(request, 400, "The server does not answer to this name. Set its SAYSO_URL.")
    return respond(request, 400, "The request is malformed.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, 404, "There is nothing at this address.")


def forged(request: HttpRequest, reason: str = "") -> HttpResponse:
    return respond(
        request, 403, "This form did not come from a current page. Reload and try again."
    )


def server_error(request: HttpRequest) -> HttpResponse:
    return respond(request, 500, "Sayso failed. The server's log has the cause.")
