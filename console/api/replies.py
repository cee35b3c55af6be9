"""What the handlers share: the caller, and the views of gates and runs."""

from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import Query
from pydantic_core import to_json

from ledger.agents import Caller
from ledger.gates import MAX_WAIT
from ledger.records import Record
from sayso.wire import GateView, Problem

WaitSeconds = Annotated[float, Query(ge=0, le=MAX_WAIT, description="Seconds to wait for news.")]
PageSize = Annotated[int, Query(ge=1, le=200)]
Before = Annotated[int | None, Query(ge=1, description="Only ids below this, for the next page.")]
ERRORS = frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503})


class AgentRequest(HttpRequest):
    auth: Caller


def returns(model: Any, *statuses: int) -> dict[Any, Any]:
    return dict.fromkeys(statuses or [200], model) | {ERRORS: Problem}


def returns_bytes(media_type: str) -> dict[str, Any]:
    """A route's options, when its answer is not JSON."""
    described = {200: {"description": "OK", "content": {media_type: {}}}}
    return {"response": {ERRORS: Problem}, "openapi_extra": {"responses": described}}


def reply(view: object, status: int = 200) -> HttpResponse:
    return HttpResponse(to_json(view), "application/json", status)


def gate_view(request: HttpRequest, record: Record) -> GateView:
    return record.view(request.build_absolute_uri("/").rstrip("/"))
