"""Follows the log by cursor, and turns its entries into messages that wait to be delivered."""

import json
import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.dispatch import receiver
from django.utils import timezone

from console.models import Channel, Delivery
from console.notices import wording
from ledger import checkpoints, cursors, log, records, redactions, rosters
from ledger.models import Entry, User
from ledger.records import Record
from sayso.entries import Entry as WireEntry

_CURSOR, _CHECKPOINT = "notices", "ledger.checkpoint"
_BATCH = 100
_BURST, _BURST_WINDOW = 10, timedelta(minutes=10)
_MORE = "More gates need attention"
_KEPT = timedelta(days=14)


def begin() -> None:
    """A new outbox starts at the end of the log or, after a restore, at the news of that."""
    restore = log.latest("ledger.restored")
    cursors.position(_CURSOR, restore.index if restore else None)


def fill(server: str) -> None:
    """The cursor moves in the transaction that adds the messages, so each is added once."""
    channels = list(Channel.objects.all())
    mailed = User.objects.filter(is_active=True, wants_email=True).exclude(email="")
    readers = list(mailed) if settings.SAYSO_EMAIL_URL else []
    for start, end in cursors.behind(_CURSOR, _BATCH):
        with cursors.moving(_CURSOR, start, end) as ours:
            if ours and (channels or readers):
                for message in _messages(start, end, channels, readers, server):
                    _add(message, server)


def publish_checkpoint() -> None:
    """To each webhook, at most every few minutes: a witness outside the server."""
    checkpoint, now = checkpoints.last(), timezone.now()
    if checkpoint is None:
        return
    for channel in Channel.objects.filter(kind=Channel.Kind.WEBHOOK):
        with log.writing():
            sent = Delivery.objects.filter(channel=channel, title=_CHECKPOINT).order_by("id").last()
            body = wording.checkpoint_event(checkpoint)
            if not sent or (
                sent.created_at < now - _BURST_WINDOW and _note(sent.body) != _note(body)
            ):
                message(_CHECKPOINT, body, to=channel).save()


def _note(body: str) -> object:
    return json.loads(body)["data"]["checkpoint"]


@receiver(redactions.redacting)
def _forget(entries: list[WireEntry], **_: Any) -> None:
    """A message repeats its gate's summary and target, or goes to an address."""
    for entry in entries:
        if entry.gate:
            Delivery.objects.filter(body__contains=f"/gates/{entry.gate}/").delete()
    if any("email" in entry.blobs for entry in entries):
        Delivery.objects.filter(channel=None).exclude(
            address__in=User.objects.values("email")
        ).delete()


def prune() -> None:
    Delivery.objects.filter(due_at=None, created_at__lt=timezone.now() - _KEPT).delete()


def message(title: str, body: str, *, to: Channel | str) -> Delivery:
    now = timezone.now()
    where = {"address": to} if isinstance(to, str) else {"channel": to}
    key = f"msg_{secrets.token_hex(16)}"
    return Delivery(**where, key=key, title=title, body=body, created_at=now, due_at=now)


def _messages(
    start: int, end: int, channels: list[Channel], readers: list[User], server: str
) -> Iterator[Delivery]:
    entries = log.read(Entry.objects.filter(index__gte=start, index__lt=end).order_by("index"))
    told = records.of_ids({entry.gate for entry in entries if entry.gate})
    gates: dict[str | None, Record] = {record.story.gate: record for record in told}
    roster = rosters.current().roster
    for entry in entries:
        record = gates.get(entry.gate)
        notice = wording.notice(entry, record, roster, server)
        event = wording.event(entry, record, server)
        for channel in channels:
            if record and channel.team and channel.team not in record.story.teams:
                continue
            if event and channel.kind == Channel.Kind.WEBHOOK:
                yield message(entry.type, event, to=channel)
            elif notice and notice.for_chat and channel.kind == Channel.Kind.CHAT:
                yield message(notice.title, notice.body, to=channel)
        for user in readers:
            if notice and (user.actor in notice.people or (notice.for_admins and user.is_admin)):
                yield message(notice.title, notice.body, to=user.email)


def _add(delivery: Delivery, server: str) -> None:
    """A flood of gates is not passed on to people: past a few, one later message stands for all."""
    now: datetime = delivery.created_at
    theirs = Delivery.objects.filter(channel=delivery.channel, address=delivery.address)
    recent = theirs.filter(created_at__gt=now - _BURST_WINDOW)
    for_people = delivery.channel is None or delivery.channel.kind == Channel.Kind.CHAT
    if for_people and delivery.title.startswith("Gate ") and recent.count() >= _BURST:
        if recent.filter(title=_MORE, due_at__gt=now).exists():
            return
        delivery.title, delivery.body = _MORE, f"There were too many to send singly.\n{server}/"
        delivery.due_at = now + _BURST_WINDOW / 2
    delivery.save()
