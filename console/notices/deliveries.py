"""Empties the outbox. Each channel, and e-mail, has a lane of its own, so a slow one delays nothing
else. A message is delivered at least once, or given up after about a day."""

import json
import logging
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import F, Min
from django.utils import timezone

from console.models import Channel, Delivery
from console.notices import courier, outbox
from ledger import gates
from ledger.models import Gate
from sayso.text import shorten, visible

logger = logging.getLogger(__name__)
_RETRIES = [timedelta(seconds=s) for s in (5, 60, 300, 1800, 2 * 3600, 6 * 3600, 16 * 3600)]
_LEASE = timedelta(seconds=3 * courier.DEADLINE)
_LONGEST_SLEEP = 60


@contextmanager
def _courier() -> Iterator[Callable[[Delivery], str]]:
    """Yields a function that sends one message, and returns what went wrong."""
    command = [sys.executable, "-P", "-m", courier.__name__]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stderr=subprocess.DEVNULL, **pipes) as child,
    ):

        def send(delivery: Delivery) -> str:
            assert child.stdin
            assert child.stdout
            print(json.dumps(_order(delivery)), file=child.stdin, flush=True)
            answer = child.stdout.readline()
            error = json.loads(answer) if answer else f"No answer came in {courier.DEADLINE} s."
            return visible(shorten(error, 300))

        yield send


def _order(delivery: Delivery) -> dict[str, Any]:
    channel, said = delivery.channel, {"title": delivery.title, "body": delivery.body}
    if channel is None:
        # The operator named the mail server, wherever it is.
        mail = {"url": settings.SAYSO_EMAIL_URL, "sender": settings.SAYSO_EMAIL_FROM}
        mail |= {"to": delivery.address, "key": delivery.key}
        return {"by": "mail", "allowed": ["0.0.0.0/0", "::/0"], **mail, **said}
    if channel.kind == Channel.Kind.WEBHOOK:
        said = {"secret": channel.secret, "body": delivery.body, "key": delivery.key}
    return {"by": channel.kind, "allowed": settings.SAYSO_NOTIFY_ALLOW, "url": channel.url, **said}


def send_now(delivery: Delivery) -> str:
    """Past the outbox, for a test message. Returns what went wrong."""
    with _courier() as send:
        return send(delivery)


def drain(channel: int | None) -> None:
    """One lane, until nothing in it is due or a message fails."""
    lane = Delivery.objects.filter(channel=channel).select_related("channel").order_by("id")
    with _courier() as send:
        while delivery := lane.filter(due_at__lte=timezone.now()).first():
            # Another web process may be at the same row. If this one dies, the lease runs out.
            unclaimed = lane.filter(pk=delivery.pk, tries=delivery.tries)
            if not unclaimed.update(tries=F("tries") + 1, due_at=timezone.now() + _LEASE):
                continue
            error = send(delivery)
            again = error and delivery.tries < len(_RETRIES)
            due = timezone.now() + _RETRIES[delivery.tries] if again else None
            lane.filter(pk=delivery.pk).update(error=error, due_at=due)
            if error:
                logger.warning("A notice to %s failed: %s", _name(delivery), error)
                return


def _name(delivery: Delivery) -> str:
    return delivery.channel.name if delivery.channel else "an e-mail address"


class Postmaster:
    """Call `round` whenever the log grows, and after the seconds that it returned."""

    def __init__(self, server: str, wake: Callable[[], None]) -> None:
        self._server, self._wake = server, wake
        self._busy: set[int | None] = set()
        self._pruned: datetime | None = None

    def round(self) -> float:
        gates.catch_up()
        outbox.fill(self._server)
        outbox.publish_checkpoint()
        now = timezone.now()
        if not self._pruned or now - self._pruned > timedelta(hours=1):
            self._pruned = now
            outbox.prune()
        times = [Gate.objects.aggregate(at=Min("due_at"))["at"]]
        waiting = Delivery.objects.filter(due_at__isnull=False).values_list("channel")
        for lane, due in waiting.annotate(Min("due_at")):
            if lane not in self._busy and due <= now:
                self._busy.add(lane)
                threading.Thread(target=self._drain, args=[lane], daemon=True).start()
            elif lane not in self._busy:
                times.append(due)
        return min([_LONGEST_SLEEP, *((at - now).total_seconds() for at in times if at)])

    def _drain(self, lane: int | None) -> None:
        try:
            drain(lane)
        except Exception as error:
            logger.warning("The outbox could not be read; trying again: %s", error)
        finally:
            connection.close()
            self._busy.discard(lane)
            self._wake()
