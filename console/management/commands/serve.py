import logging
from argparse import ArgumentParser, ArgumentTypeError
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from console import first_admin, server
from console.operator import OperatorCommand
from ledger import home, trust
from workers import bubblewrap

logger = logging.getLogger(__name__)


def _address(host: str) -> str:
    try:
        return "127.0.0.1" if host == "localhost" else str(ip_address(host))
    except ValueError:
        raise ArgumentTypeError("give an IP address, such as 0.0.0.0") from None


class Command(OperatorCommand):
    help = "Run the console, the API, a worker and the sweep."
    expects_new_home = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument(
            "--host", type=_address, default="127.0.0.1", help="the IP address to listen on"
        )
        parser.add_argument(
            "--no-worker", action="store_true", help="when workers run by themselves"
        )
        parser.add_argument(
            "--no-token", action="store_true", help="leave no token for this user's `sayso run`"
        )
        parser.add_argument(
            "--publish-key", type=Path, metavar="FILE", help="write the verifier key, for workers"
        )

    def handle(
        self,
        *,
        port: int,
        host: str,
        no_worker: bool,
        no_token: bool,
        publish_key: Path | None,
        **_: Any,
    ) -> None:
        # SQLite's wake-ups reach one listener, and PostgreSQL's any number.
        several = connection.vendor == "postgresql"
        busy = f"Sayso is {'restoring' if several else 'serving'} {home.path()} already."
        with home.locked("serve", busy=busy, shared=several):
            port = server.claim_port(host, port)
            name = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
            url = settings.SAYSO_URL or f"http://{name}:{port}"
            if publish_key:
                home.write(publish_key, f"{trust.keys().current}\n")
            if alarm := trust.alarm():
                logger.error("No gate can be used until the alarm is lifted. %s", alarm)
            if not no_worker and (trouble := bubblewrap.trouble()):
                logger.warning("Gates work, but runs will not start. %s", trouble)
            ready = partial(_greet, url, first_admin.link(url))
            server.serve(
                host, port, url, worker=not no_worker, leave_token=not no_token, ready=ready
            )


def _greet(url: str, link: str | None) -> None:
    """JSON is for logs that are sent elsewhere, where a link must not go."""
    if settings.SAYSO_LOG_FORMAT == "json":
        logger.info("Sayso is at %s/", url)
        if link:
            logger.warning("There is no admin yet. `sayso user link` prints a link that makes one.")
    else:
        offer = f"\nCreate the admin with this one-time link: {link}" if link else ""
        print(f"Sayso is at {url}/{offer}", flush=True)
