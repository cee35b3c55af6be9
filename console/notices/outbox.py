"""Follows the log by cursor, and turns its entries into messages that wait to be delivered."""

import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from console.models import Channel, Cursor, Delivery
from console.notices import wording
from ledger import log, records, rosters, stories
from ledger.models import Entry, User
from ledger.records import Record

_BATCH = 200
_BURST, _BURST_WINDOW = 10, timedelta(minutes=10)
_MORE = "More gates need attention"
_KEPT = timedelta(days=14)


def begin() -> Cursor:
    """A new outbox starts at the end of the log."""
    return Cursor.objects.get_or_create(pk=1, defaults={"next": log.size()})[0]


def fill(server: str) -> None:
    """The cursor moves in the transaction that adds the messages, so each is added once."""
    cursor = begin()
    while (start := cursor.next) < (size := log.size()):
        channels = list(Channel.objects.all())
        mailed = User.objects.filter(is_active=True, wants_email=True).exclude(email="")
        readers = list(mailed) if settings.SAYSO_EMAIL_URL else []
        end = min(size, start + _BATCH) if channels or readers else size
        messages = (
            list(_messages(start, end, channels, readers, server)) if channels or readers else []
        )
        with log.writing():
            if Cursor.objects.filter(pk=1, next=start).update(next=end):
                for message in messages:
                    _add(message, server)
        cursor.refresh_from_db()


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
    told = records.of_many(stories.load_many({entry.gate for entry in entries if entry.gate}))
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
