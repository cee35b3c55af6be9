import os
import shutil
import sys
import tempfile
import webbrowser
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from typing import Any

from console import demo, server
from console.operator import OperatorCommand
from ledger import home
from sayso.errors import SaysoError
from workers import bubblewrap

_HOST = "127.0.0.1"
_PORT = 8000
_PREFIX = "sayso-demo-"


class Command(OperatorCommand):
    help = "Try Sayso on example runs, in a throwaway home."
    expects_new_home = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, help=f"default: {_PORT}, or any that is free")
        parser.add_argument("--inside", action="store_true", help=SUPPRESS)

    def prepare(self, options: dict[str, Any]) -> None:
        """Settings are read once, so it starts again in a new home, away from any real database."""
        if not options["inside"]:
            port = _choose_port(options["port"])
            real = ("SAYSO_", "DATABASE_URL", "REDIS_URL")
            env = {name: value for name, value in os.environ.items() if not name.startswith(real)}
            env["SAYSO_HOME"] = tempfile.mkdtemp(prefix=_PREFIX)
            command = ["-P", "-m", "sayso", "demo", "--inside", "--port", str(port)]
            os.execve(sys.executable, [sys.executable, *command], env)
        if not home.path().name.startswith(_PREFIX) or any(home.path().iterdir()):
            raise SaysoError("The demo runs only in a new home of its own.")
        super().prepare(options)

    def handle(self, *, port: int, **_: Any) -> None:
        url = f"http://{_HOST}:{port}"
        try:
            seeded = demo.seed()
            server.serve(
                _HOST, port, url, worker=True, leave_token=False, ready=lambda: _greet(url, seeded)
            )
        except BaseException:
            shutil.rmtree(home.path(), ignore_errors=True)
            raise
        # This ends the server's threads, any of which could put a file back in the home.
        os.execvp("rm", ["rm", "-rf", "--", str(home.path())])


def _choose_port(wanted: int | None) -> int:
    if wanted is None:
        with suppress(SaysoError):
            return server.claim_port(_HOST, _PORT)
    return server.claim_port(_HOST, wanted or 0)


def _greet(url: str, seeded: demo.Seeded) -> None:
    demo.ask_for_refund(url, seeded.support_token)
    # Passkeys work at the name, and not at the number.
    link = f"{url.replace(_HOST, 'localhost')}/enter/{seeded.link}/"
    lines = [
        f"Sign in with this one-time link: {link}",
        "",
        "The runs are real. Their worker is a script, not a model, and needs no API key.",
        f"Approving a push really pushes. See: git -C {seeded.repository} log --all --oneline",
        "To point the `sayso` commands at this demo:",
        f"  export SAYSO_HOME={home.path()} SAYSO_URL={url} SAYSO_TOKEN={seeded.token}",
        "Ctrl-C stops the demo and deletes its home.",
    ]
    if trouble := bubblewrap.trouble():
        lines += [
            "",
            "The scripted worker, which is Sayso's own code, runs without a sandbox.",
            trouble,
        ]
    print(*lines, sep="\n", flush=True)
    on_a_desktop = sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if sys.stdout.isatty() and on_a_desktop:
        webbrowser.open(link)
