"""The front door. Views run on a few threads, through Django's synchronous handler; reading a body
and waiting for news happen here, where they hold no thread and no database connection."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponseBase
from django.utils import timezone

from console import failures
from console.feed import Feed, Wait

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
_THREADS = 8


class Application:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="view")
        self._handler = BaseHandler()
        self._handler.load_middleware()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        body, more = bytearray(), True
        while more and len(body) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            await self._send(failures.problem(413, "The request is over the limit of 4 MB."), send)
        else:
            await self._send(await self._answer(scope, bytes(body)), send)

    async def _answer(self, scope: Message, body: bytes) -> HttpResponseBase:
        loop = asyncio.get_running_loop()
        arrived = loop.time()
        while True:
            since = self._feed.tick
            response = await loop.run_in_executor(self._threads, self._handle, scope, body)
            wait: Wait | None = getattr(response, "wait", None)
            if not wait or self._feed.closed or (left := arrived + wait.seconds - loop.time()) <= 0:
                return response
            if wait.due:
                left = min(left, (wait.due - timezone.now()).total_seconds())
            del response
            await self._feed.wait(wait.topic, since, left)

    def _handle(self, scope: Message, body: bytes) -> HttpResponseBase:
        signals.request_started.send(sender=type(self), scope=scope)
        try:
            request = ASGIRequest(scope, BytesIO(body))
        except ValueError:
            return failures.problem(400, "The request's address or headers are malformed.")
        response = self._handler.get_response(request)
        if not response.streaming:
            response.close()
        return response

    async def _send(self, response: Any, send: Send) -> None:
        cookies = (("Set-Cookie", morsel.OutputString()) for morsel in response.cookies.values())
        headers = [(k.encode(), v.encode("latin-1")) for k, v in (*response.items(), *cookies)]
        await send(
            {"type": "http.response.start", "status": response.status_code, "headers": headers}
        )
        if not response.streaming:
            await send({"type": "http.response.body", "body": response.content})
            return
        # No stream keeps a query open, so any thread can read the next part.
        response.block_size = 1 << 18
        parts: Iterator[bytes] = iter(response)
        loop = asyncio.get_running_loop()
        try:
            while part := await loop.run_in_executor(self._threads, next, parts, b""):
                await send({"type": "http.response.body", "body": part, "more_body": True})
            await send({"type": "http.response.body", "body": b""})
        finally:
            await loop.run_in_executor(self._threads, response.close)
