"""Lets requests wait for the log to grow, at the cost of one future each."""

import asyncio
import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db import connection
from django.http import HttpResponse

from ledger import sql, wake

CHECKPOINT = "checkpoint"
_NEW = "SELECT idx, gate, origin FROM ledger_entry WHERE idx >= %s ORDER BY idx"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wait:
    """Hold the response up to `seconds`. Ask the view again on news of `topic`, or at `due`."""

    topic: str
    seconds: float
    due: datetime | None = None


def provisional(response: HttpResponse, wait: Wait) -> HttpResponse:
    response.wait = wait  # type: ignore[attr-defined]
    return response


def gate_topic(gate: int | str) -> str:
    return f"gate:{gate}"


class Feed:
    """`publish` may be called from any thread; everything else belongs to the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiters: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)
        self._recent: deque[set[str]] = deque(maxlen=1000)
        self.tick = 0
        self.closed = False

    def publish(self, topics: Iterable[str]) -> None:
        self._loop.call_soon_threadsafe(self._deliver, set(topics))

    def close(self) -> None:
        self.closed = True
        self._deliver(set(self._waiters))

    async def wait(self, topic: str, since: int, timeout: float) -> None:
        """Returns at once if there has been news since the tick `since`, which the caller took
        before it read the database: nothing can slip between that read and this wait."""
        missed = self.tick - since
        if missed > len(self._recent) or any(topic in self._recent[-n - 1] for n in range(missed)):
            return
        waiter = self._loop.create_future()
        self._waiters[topic].add(waiter)
        try:
            await asyncio.wait([waiter], timeout=timeout)
        finally:
            self._waiters[topic].discard(waiter)
            if not self._waiters[topic]:
                del self._waiters[topic]

    def _deliver(self, topics: set[str]) -> None:
        self.tick += 1
        self._recent.append(topics)
        for topic in topics:
            for waiter in self._waiters.get(topic, ()):
                if not waiter.done():
                    waiter.set_result(None)


def follow(feed: Feed, start: int, followers: Iterable[threading.Event]) -> None:
    """Publishes every entry from `start` on. One thread does this for all who wait."""
    cursor = start
    while True:
        try:
            for _ in wake.listen():
                if rows := sql.rows(_NEW, cursor):
                    cursor = rows[-1][0] + 1
                    feed.publish(t for _, gate, origin in rows for t in (gate_topic(gate), origin))
                    for follower in followers:
                        follower.set()
        except Exception as error:
            logger.warning("Lost track of the log, and will try again: %s", error)
            connection.close()
            time.sleep(1)
