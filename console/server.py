"""`sayso serve`: the web server, the threads that follow and sign the log, and a worker."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from django.db import connection
from django.urls import get_resolver
from granian.constants import Interfaces
from granian.server.embed.asyncio import Server

from console import feed, local_token
from console.asgi import Application
from console.child_worker import ChildWorker
from ledger import checkpoints, log
from sayso.errors import LedgerBroken, SaysoError

logger = logging.getLogger(__name__)
_CONNECTIONS = 16384
_SIGNING_PAUSE = 0.25


def claim_port(host: str, port: int) -> int:
    """The port, or a free one for 0. Granian binds with SO_REUSEPORT, so by itself it would share
    a busy port with another Sayso instead of failing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise SaysoError(
            f"Cannot listen on port {port}: {error}. Choose another with --port."
        ) from None


def serve(
    host: str, port: int, *, worker: bool, token_url: str | None, ready: Callable[[], None]
) -> None:
    """Runs until interrupted. With `token_url`, leaves a token for that address."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _CONNECTIONS), hard))
    with ChildWorker() if worker else nullcontext():
        get_resolver().url_patterns  # noqa: B018 (imports every view now, not in the first request)
        if token_url and local_token.leave(token_url):
            token_url = None
        start = log.size()
        # What is loaded by now lives for good, so the collector need not walk it again and again.
        gc.freeze()
        connection.close()
        asyncio.run(_serve(host, port, start, token_url, ready))


async def _serve(
    host: str, port: int, start: int, token_url: str | None, ready: Callable[[], None]
) -> None:
    news, grown = feed.Feed(), threading.Event()
    _background(lambda: feed.follow(news, start, grown.set))
    _background(lambda: _keep_signing(news, grown, token_url))
    server = Server(
        Application(news),
        address=host,
        port=port,
        interface=Interfaces.ASGINL,
        websockets=False,
        backlog=4096,
        backpressure=_CONNECTIONS,
        log_enabled=False,
    )
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, stopping.set)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stopping.set())
    while not stopping.is_set() and not _accepts(host, port):
        await asyncio.sleep(0.01)
    if not stopping.is_set():
        await asyncio.to_thread(ready)
    await stopping.wait()
    news.close()
    server.stop()  # type: ignore[no-untyped-call]
    with suppress(TimeoutError):
        await asyncio.wait_for(serving, 3)


def _accepts(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def _keep_signing(news: feed.Feed, grown: threading.Event, token_url: str | None) -> None:
    while True:
        grown.clear()
        try:
            if token_url and local_token.leave(token_url):
                token_url = None
            checkpoints.sign()
        except LedgerBroken as error:
            logger.error("The ledger does not verify. %s", error)
        except Exception as error:
            logger.warning("No checkpoint was signed; trying again: %s", error)
            connection.close()
            grown.set()
            time.sleep(1)
        news.publish([feed.CHECKPOINT])
        time.sleep(_SIGNING_PAUSE)
        grown.wait()


def _background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
