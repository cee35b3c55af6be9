import os
from argparse import ArgumentParser, ArgumentTypeError
from ipaddress import ip_address
from typing import Any

from console import server
from console.operator import OperatorCommand, note
from ledger import home, links, people, trust
from workers import bubblewrap


def _address(host: str) -> str:
    try:
        return "127.0.0.1" if host == "localhost" else str(ip_address(host))
    except ValueError:
        raise ArgumentTypeError("give an IP address, such as 0.0.0.0") from None


class Command(OperatorCommand):
    help = "Run the console, the API, a worker and the sweep."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument(
            "--host", type=_address, default="127.0.0.1", help="the IP address to listen on"
        )
        parser.add_argument(
            "--no-worker", action="store_true", help="when workers run by themselves"
        )

    def handle(self, *, port: int, host: str, no_worker: bool, **_: Any) -> None:
        with home.locked("serve", busy=f"Sayso is serving {home.path()} already."):
            port = server.claim_port(host, port)
            name = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
            url = os.environ.get("SAYSO_URL", "").rstrip("/") or f"http://{name}:{port}"
            lines = [f"Sayso is at {url}/"]
            if people.first_admin() is None:
                link = f"{url}/enter/{links.issue(None)}/"
                lines.append(f"Create the admin with this one-time link: {link}")
            if alarm := trust.alarm():
                note(f"No gate can be used until the alarm is lifted. {alarm}")
            if not no_worker and (trouble := bubblewrap.trouble()):
                note(f"Gates work, but runs will not start. {trouble}")
            server.serve(
                host,
                port,
                url,
                worker=not no_worker,
                leave_token=True,
                ready=lambda: print(*lines, sep="\n", flush=True),
            )
