"""Channels, and how the outbox stands."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, QueryDict

from console.models import Channel, Delivery
from console.notices import channels
from console.pages import paging
from console.pages.settings.page import Context, for_admins, settings_page
from ledger.models import Team, User


def _context(request: HttpRequest) -> Context:
    # An address is a credential, so only its scheme is ever shown again.
    listed = Channel.objects.order_by("name")
    return {
        "channels": [(channel, urlsplit(channel.url).scheme) for channel in listed],
        "teams": Team.objects.order_by("name"),
        "mail_server": urlsplit(settings.SAYSO_EMAIL_URL).hostname,
        "deliveries": Delivery.objects.select_related("channel").order_by("-id")[: paging.PAGE],
    }


@for_admins
def _add(admin: User, form: QueryDict) -> str | Context:
    fields = (form.get(name, "") for name in ("name", "kind", "url", "team"))
    channel = channels.add(*fields, actor=admin.actor)
    if not channel.secret:
        return f"Added {channel.name}. Send it a test."
    said = "Its receiver verifies signatures with this secret. It is not shown again."
    return {"said": said, "secret": channel.secret}


@for_admins
def _test(admin: User, form: QueryDict) -> str:
    channels.send_test(channel := channels.find(form.get("name", "")))
    return f"{channel.name} took a test message."


@for_admins
def _remove(admin: User, form: QueryDict) -> str:
    channels.remove(form.get("name", ""), actor=admin.actor)
    return "Removed the channel, and its undelivered messages."


page = settings_page("notifications", _context, add=_add, test=_test, remove=_remove)
