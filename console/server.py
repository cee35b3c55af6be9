"""`sayso serve`: the web server, the threads that follow the log, and a worker."""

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

from console import access_log, feed, local_token
from console.asgi import Application
from console.child_worker import ChildWorker
from console.notices import outbox
from console.notices.deliveries import Postmaster
from ledger import checkpoints, home, log, search, stalls
from sayso.errors import LedgerBroken, SaysoError
from workers import logs

logger = logging.getLogger(__name__)
_CONNECTIONS = 16384
_PAUSE = 0.15
# Whoever caused the news, or waits for it, is answered before the chores compete for the processor.
_COURTESY = 0.1
# A search catches up for itself, so this need only keep it from falling far behind.
_INDEXING_PAUSE = 5
_FINISHING_SECONDS = 20
_Chore = Callable[[], float | None]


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
    host: str, port: int, url: str, *, worker: bool, leave_token: bool, ready: Callable[[], None]
) -> None:
    """Runs until interrupted. `url` is where people and clients find it."""
    logs.capture()
    stalls.limit()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _CONNECTIONS), hard))
    with ChildWorker() if worker else nullcontext():
        get_resolver().url_patterns  # noqa: B018 (imports every view now, not in the first request)
        token_url = url if leave_token and not local_token.leave(url) else None
        start = log.size()
        outbox.begin()
        # What is loaded by now lives for good, so the collector need not walk it again and again.
        gc.freeze()
        connection.close()
        asyncio.run(_serve(host, port, url, start, token_url, ready))


async def _serve(
    host: str, port: int, url: str, start: int, token_url: str | None, ready: Callable[[], None]
) -> None:
    news = feed.Feed()
    to_sign, to_post, to_index = followers = [threading.Event() for _ in range(3)]
    postmaster = Postmaster(url, to_post.set)

    def sign() -> None:
        nonlocal token_url
        try:
            if token_url and local_token.leave(token_url):
                token_url = None
            checkpoints.sign()
        finally:
            news.publish([feed.CHECKPOINT])

    _background(lambda: feed.follow(news, start, followers))
    _background(lambda: _repeat("Signing a checkpoint", sign, to_sign))
    _background(lambda: _repeat("Sending notices", postmaster.round, to_post, lock="notices"))
    _background(lambda: _repeat("Indexing", search.catch_up, to_index, _INDEXING_PAUSE, "index"))
    server = Server(
        access_log.around(Application(news)),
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
    logger.info("Stopping, once the requests in hand are answered.")
    loop.add_signal_handler(signal.SIGINT, serving.cancel)
    news.close()
    server.stop()  # type: ignore[no-untyped-call]
    with suppress(TimeoutError, asyncio.CancelledError):
        await asyncio.wait_for(serving, _FINISHING_SECONDS)


def _accepts(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def _repeat(
    name: str, chore: _Chore, called: threading.Event, pause: float = _PAUSE, lock: str = ""
) -> None:
    """With a `lock`, one server does the chore for all. Another takes over if it fails or dies."""
    while True:
        try:
            with home.locked(lock) if lock else nullcontext():
                _keep_doing(name, chore, called, pause)
        except Exception as error:
            logger.warning("%s failed, and will be tried again: %s", name, error)
            connection.close()
            time.sleep(1)


def _keep_doing(name: str, chore: _Chore, called: threading.Event, pause: float) -> None:
    """Does the chore whenever it is called for, and after any seconds that it returns."""
    while True:
        called.clear()
        try:
            seconds = chore()
        except LedgerBroken as error:
            logger.error("%s waits, as the ledger does not verify. %s", name, error)
            seconds = None
        time.sleep(pause)
        if called.wait(seconds):
            time.sleep(_COURTESY)


def _background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
