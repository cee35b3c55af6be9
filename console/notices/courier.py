"""Sends messages, as a process of its own: one line of JSON in, one line out.

Apart from the server, it can be cut off at a deadline, and can refuse every private address that
any library in it dials, after DNS and after redirects.
"""

import json
import signal
import smtplib
import socket
import ssl
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import unquote, urlsplit

from workers.hosts import is_public

DEADLINE = 20


class Fence:
    def __init__(self) -> None:
        self.allowed: Sequence[str] = ()
        self.refusal = ""
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("socket.connect", "socket.sendto"):
            return
        if not isinstance(address := arguments[1], tuple):
            self._refuse("It is a socket on this machine.")
        for *_, found in socket.getaddrinfo(address[0], None):
            listed = (ip_address(found[0]) in ip_network(net) for net in self.allowed)
            if not (is_public(str(found[0])) or any(listed)):
                self._refuse(
                    f"{found[0]} is a private address. "
                    "The operator can allow it in SAYSO_NOTIFY_ALLOW."
                )

    def _refuse(self, why: str) -> None:
        self.refusal = why
        raise PermissionError(why)


def _mail(*, url: str, sender: str, to: str, title: str, body: str, key: str) -> None:
    mail, server = EmailMessage(), urlsplit(url)
    headers = {"From": sender, "To": to, "Subject": f"[Sayso] {title}", "Date": formatdate()}
    for name, value in (headers | {"Message-ID": f"<{key}@sayso>"}).items():
        mail[name] = value
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(body, cte="quoted-printable")
    host, tls = server.hostname or "", ssl.create_default_context()
    with (
        smtplib.SMTP_SSL(host, server.port or 465, context=tls)
        if server.scheme == "smtps"
        else smtplib.SMTP(host, server.port or 587)
    ) as smtp:
        if server.scheme == "smtp":
            smtp.starttls(context=tls)
        if server.username:
            smtp.login(unquote(server.username), unquote(server.password or ""))
        smtp.send_message(mail)


def _chat(*, url: str, title: str, body: str) -> None:
    import apprise

    asset = apprise.AppriseAsset(allow_path=[], app_id="Sayso", image_url_mask="", async_mode=False)
    services = apprise.Apprise(asset=asset)
    if not services.add(url):
        raise ValueError("Apprise does not know this address.")
    if not services.notify(body=body, title=title, body_format=apprise.NotifyFormat.TEXT):
        raise ValueError("The service did not take the message.")


def _webhook(*, url: str, secret: str, body: str, key: str) -> None:
    import httpx
    from standardwebhooks import Webhook

    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(key, now, body),
    }
    with httpx.stream("POST", url, content=body, headers=headers, timeout=None) as response:
        if not response.is_success:
            raise ValueError(f"It answered {response.status_code}.")


def main() -> None:
    fence, answers, sys.stdout = Fence(), sys.stdout, sys.stderr
    senders: dict[str, Any] = {"mail": _mail, "chat": _chat, "webhook": _webhook}
    for line in sys.stdin:
        order, error = json.loads(line), ""
        fence.allowed, fence.refusal = order.pop("allowed"), ""
        signal.alarm(DEADLINE)
        try:
            senders[order.pop("by")](**order)
        except Exception as failure:
            error = fence.refusal or str(failure) or type(failure).__name__
        signal.alarm(0)
        print(json.dumps(error), file=answers, flush=True)


if __name__ == "__main__":
    main()
