"""Calls the HTTP API. Anything but a well-formed success is an error."""

from typing import TypeVar, cast

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from sayso import config
from sayso.errors import SaysoError
from sayso.routing import Plan
from sayso.wire import BatchRequest, Problem, RunRequest, RunSummary, RunView

Reply = TypeVar("Reply")
_WAIT = 30


class Api:
    def __init__(self) -> None:
        settings = config.load()
        if not (settings.token.isascii() and settings.token.isprintable()):
            raise SaysoError("The token has stray characters in it. Check SAYSO_TOKEN.")
        self._url = settings.url
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {settings.token}"}, timeout=_WAIT + 30
        )

    def plan(self, request: RunRequest) -> Plan:
        return self._call(Plan, "POST", "/plans", request)

    def submit(self, request: BatchRequest) -> list[RunView]:
        return self._call(list[RunView], "POST", "/batches", request)

    def bundle(self, run_id: int) -> bytes:
        return self._call(bytes, "GET", f"/runs/{run_id}/bundle")

    def runs(self) -> list[RunSummary]:
        return self._call(list[RunSummary], "GET", "/runs")

    def run(self, run_id: int | str, *, after: int | None = None) -> RunView:
        """With `after`, waits a while for the run to move past that cursor."""
        query = "" if after is None else f"?after={after}&wait={_WAIT}"
        return self._call(RunView, "GET", f"/runs/{run_id}{query}")

    def _call(
        self, reply: type[Reply], method: str, path: str, body: BaseModel | None = None
    ) -> Reply:
        try:
            response = self._http.request(
                method, f"{self._url}/api/v1{path}", json=body and body.model_dump(mode="json")
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise config.NoServer(f"No Sayso server answered at {self._url}: {error}") from None
        try:
            if response.is_success and reply is bytes:
                return cast(Reply, response.content)
            if response.is_success:
                return TypeAdapter(reply).validate_json(response.content)
            raise SaysoError(Problem.model_validate_json(response.content).detail)
        except ValidationError:
            raise config.NoServer(
                f"{self._url} answered {response.status_code}, but not as Sayso does."
            ) from None
