"""Adding and removing the places that notices go to. An entry names one, but never its address."""

import base64
import json
import secrets
from urllib.parse import urlsplit

from django.utils import timezone

from console.models import Channel
from console.notices import deliveries, outbox
from ledger import log, people
from sayso.entries import timestamp
from sayso.errors import BadInput, NotFound
from sayso.schema import Name, checked


def add(name: str, kind: str, url: str, team: str, *, actor: str) -> Channel:
    name = checked(Name, name.strip().lower(), "The channel's name")
    channel = Channel(name=name, kind=kind, url=(url := url.strip()), team=team)
    if kind not in Channel.Kind.values:
        raise BadInput("A channel is either a chat or a webhook.")
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if not (parts.scheme and "://" in url and url.isprintable() and len(url) < 2000):
        raise BadInput("Give the whole address, with its scheme, on one line.")
    if kind == Channel.Kind.WEBHOOK:
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise BadInput("A webhook's address starts with https:// or http://.")
        channel.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with log.writing():
        if team:
            people.find_team(team)
        if Channel.objects.filter(name=name).exists():
            raise BadInput(f"There is a channel named {name} already.")
        channel.save()
        log.append("channel.added", actor, data={"channel": name, "kind": kind, "team": team})
    return channel


def find(name: str) -> Channel:
    if channel := Channel.objects.filter(name=checked(Name, name, "The channel's name")).first():
        return channel
    raise NotFound(f"There is no channel named {name}.")


def remove(name: str, *, actor: str) -> None:
    with log.writing():
        find(name).delete()
        log.append("channel.removed", actor, data={"channel": name})


def send_test(to: Channel | str) -> None:
    body = "This is a test of Sayso's notices."
    if isinstance(to, Channel) and to.kind == Channel.Kind.WEBHOOK:
        body = json.dumps({"type": "test", "timestamp": timestamp(timezone.now()), "data": {}})
    if error := deliveries.send_now(outbox.message("A test", body, to=to)):
        raise BadInput(f"The test was not delivered. {error}")
