"""Speaks HTTP to the server. Anything but a well-formed success is an error.

Whatever is built on a connection is written once, as coroutines. On a `Blocking` connection they
never suspend, so `finish` runs them with no event loop.
"""

import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, cast

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from sayso import config
from sayso.errors import NoServer, Refused, SaysoError
from sayso.wire import Problem

Reply = TypeVar("Reply")
WAIT = 30
"""The longest that one request waits for news, in seconds."""
_TIMEOUT = httpx.Timeout(WAIT + 30, connect=10).as_dict()
_PASSING = frozenset({429, 502, 503, 504})
_certificates = cache(httpx.create_ssl_context)


def finish(coroutine: Coroutine[Any, Any, Reply]) -> Reply:
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(Reply, done.value)
    raise RuntimeError("A blocking call tried to wait for an event loop.")


class Connection(ABC):
    stand_in: ClassVar[httpx.MockTransport | None] = None
    """Set by `sayso.testing`, in place of the server."""

    def __init__(self) -> None:
        fake = config.Config(url="http://sayso.invalid", token="none")
        settings = fake if self.stand_in else config.load()
        if not (settings.token.isascii() and settings.token.isprintable()):
            raise SaysoError("The token has stray characters in it. Check SAYSO_TOKEN.")
        if not settings.url.lower().startswith(("http://", "https://")):
            raise NoServer(f"SAYSO_URL must start with http:// or https://, unlike {settings.url}.")
        self.url, self._token = settings.url, settings.token
        self.last_status = 0
        # Loading the certificates takes longer than a call. This context trusts none.
        plain = self.url.lower().startswith("http://")
        self._trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else _certificates()

    async def __aenter__(self) -> Self:
        return self

    @abstractmethod
    async def __aexit__(self, *_: object) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _send(self, request: httpx.Request) -> httpx.Response: ...

    async def call(
        self,
        reply: type[Reply],
        method: str,
        path: str,
        body: BaseModel | None = None,
        key: str | None = None,
    ) -> Reply:
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            request = httpx.Request(
                method,
                f"{self.url}/api/v1{path}",
                headers=headers | ({"Idempotency-Key": key} if key else {}),
                json=body and body.model_dump(mode="json"),
                extensions={"timeout": _TIMEOUT},
            )
            response = await self._send(request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = str(error) or type(error).__name__
            raise NoServer(f"No Sayso server answered at {self.url}: {why}") from None
        self.last_status = response.status_code
        return self._read(reply, response)

    def _read(self, reply: type[Reply], response: httpx.Response) -> Reply:
        try:
            if response.is_success and reply is bytes:
                return cast(Reply, response.content)
            if response.is_success:
                return TypeAdapter(reply).validate_json(response.content)
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            raise NoServer(
                f"{self.url} answered {response.status_code}, but not as Sayso does."
            ) from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            advice = "Check SAYSO_TOKEN. `sayso agent add` makes one."
            raise SaysoError(f"{self.url} does not accept this token. {advice}")
        if problem.cause:
            raise Refused(problem.cause, problem.detail)
        raise (NoServer if response.status_code in _PASSING else SaysoError)(problem.detail)


class Blocking(Connection):
    def __init__(self) -> None:
        super().__init__()
        self._http = httpx.Client(transport=self.stand_in, verify=self._trust)

    async def __aexit__(self, *_: object) -> None:
        self._http.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)


class Concurrent(Connection):
    """For asyncio. A wait holds no thread."""

    def __init__(self) -> None:
        super().__init__()
        self._http = httpx.AsyncClient(transport=self.stand_in, verify=self._trust)

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def sleep(self, seconds: float) -> None:
        import asyncio  # Whoever gets here has loaded it, and others need not.

        await asyncio.sleep(seconds)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)
