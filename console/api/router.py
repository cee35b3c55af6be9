"""Puts the API together: bearer tokens, strict JSON, and errors as problems."""

from functools import cached_property
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer

from console import failures
from console.api import gates, ledger, runs, scans, turns
from console.api.replies import ERRORS
from ledger import agents
from ledger.agents import Caller
from sayso import __version__, canonical
from sayso.schema import explain, field_name


class AgentToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        return agents.authenticate(token)


class StrictJson(Parser):
    def parse_querydict(self, data: Any, list_fields: list[str], request: HttpRequest) -> Any:
        """An empty value is the same as none."""
        given = super().parse_querydict(data, list_fields, request)
        return {name: value for name, value in given.items() if value != ""}

    def parse_body(self, request: HttpRequest) -> Any:
        return canonical.strict(request.body)


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> Any:
        return self._schema

    @cached_property
    def _schema(self) -> Any:
        """Anyone may ask for it, and it is slow to make."""
        schema = super().get_openapi_schema()
        # django-ninja takes every body for `application/json`.
        for operation in (each for path in schema["paths"].values() for each in path.values()):
            for status in ERRORS:
                content = operation["responses"][status]["content"]
                content[failures.PROBLEM] = content.pop("application/json")
        return schema


api = Api(title="Sayso", version=__version__, auth=AgentToken(), parser=StrictJson(), docs_url=None)
api.add_router("", gates.router)
api.add_router("", runs.router)
api.add_router("", turns.router)
api.add_router("", scans.router)
api.add_router("", ledger.router)


@api.exception_handler(AuthenticationError)
def _unknown_token(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    response = failures.problem(401, "Send an agent's token as `Authorization: Bearer TOKEN`.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return failures.problem(error.status_code, f"The body is not usable JSON: {error.__cause__}.")


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    (source, *place), message = explain(error.errors[0])
    # The second part of a body's location is the name of the handler's argument.
    name = field_name(place[1:] if source == "body" else place) or source
    return failures.problem(422, f"{name}: {message}.")


def urls() -> Any:
    """A session is no use here, so none is asked for."""
    found = api.urls
    for pattern in found[0]:
        login_not_required(pattern.callback)  # type: ignore[type-var]
    return found
