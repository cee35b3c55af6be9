"""A log line for each request, at the level `info`. It has no query, header or body."""

import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from console.pages import health
from sayso.text import shorten, visible

logger = logging.getLogger(__name__)
Asgi = Callable[[Any, Any, Any], Awaitable[None]]


def around(application: Asgi) -> Asgi:
    async def logged(scope: Any, receive: Any, send: Any) -> None:
        began, status = time.monotonic(), 0

        async def noting(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await application(scope, receive, noting)
        if status != 200 or scope["path"] not in health.PATHS:
            facts = {
                "method": scope["method"],
                "path": shorten(visible(scope["path"]), 200).replace("\n", " "),
                "status": status,
                "milliseconds": round(1000 * (time.monotonic() - began)),
            }
            logger.info("%s %s %s in %s ms", *facts.values(), extra={"facts": facts})

    return logged if logger.isEnabledFor(logging.INFO) else application
