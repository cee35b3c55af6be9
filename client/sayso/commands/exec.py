import hashlib
import os
import shlex
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from sayso import durations
from sayso.argv import runnable
from sayso.blocks import Gate
from sayso.errors import BadInput, SaysoError
from sayso.text import shorten, visible

MAY_NOT_RUN = 77
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "sayso exec [OPTIONS] -- COMMAND..."
    parser.add_argument("--kind", default="exec", help="such as deploy; default: exec")
    parser.add_argument("--target", help="what it acts on; default: the program's name")
    parser.add_argument(
        "--attach",
        action="append",
        default=[],
        metavar="FILE",
        help="bind the approval to this file's digest, which is all that is sent; may be repeated",
    )
    parser.add_argument("--summary", help="one line for the queue; default: the command")
    parser.add_argument("--reason", help="your case for it")
    parser.add_argument("--key", help="names this job: it is then asked about, and run, only once")
    parser.add_argument("--timeout", type=_seconds, help="how long to wait, such as 30m")
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND")


def handle(options: Namespace) -> int:
    try:
        argv = runnable(options.command, "sayso exec -- terraform apply plan.out")
        with _gate(argv, options) as approval:
            status = _run(argv)
            approval.status = "failed" if status else "succeeded"
            approval.detail = f"Exit status {status}"
    except (SaysoError, OSError) as error:
        print(visible(f"Not run. {error}"), file=sys.stderr)
        return MAY_NOT_RUN
    return status


def _gate(argv: list[str], options: Namespace) -> Gate:
    def measure() -> dict[str, Any]:
        files = {name: _digest(Path(name)) for name in options.attach}
        return {"argv": argv, "cwd": str(Path.cwd())} | ({"files": files} if files else {})

    def require_unchanged(approved: dict[str, Any]) -> None:
        try:
            now = measure()
        except FileNotFoundError:
            raise BadInput("The working directory is gone.") from None
        if now != approved:
            changed = [n for n in options.attach if now["files"][n] != approved["files"][n]]
            what = ", ".join(changed) or "The working directory"
            raise BadInput(f"{what} changed after it was asked about.")

    return Gate(
        options.kind,
        options.target or Path(argv[0]).name,
        measure(),
        summary=options.summary or shorten(f"Run {shlex.join(argv)}", 200),
        brief={"reasoning": options.reason} if options.reason else None,
        key=options.key or None,
        timeout=options.timeout,
        verify=require_unchanged,
    )


def _digest(path: Path) -> str:
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise BadInput(f"--attach: {path} is not a file that can be read.")
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def _run(argv: list[str]) -> int:
    """As a shell would, staying alive to report the outcome."""
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def forward(number: int, _: object) -> None:
        if not children:
            early.append(number)
        # The terminal sends Ctrl-C to the command too, and a second makes some programs quit hard.
        elif number != signal.SIGINT:
            children[0].send_signal(number)

    heeded = [n for n in _SIGNALS if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, forward) for number in heeded}
    try:
        with subprocess.Popen(argv, close_fds=False) as child:
            children.append(child)
            for number in early:
                child.send_signal(number)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _seconds(text: str) -> int:
    try:
        return int(text) if text.isdecimal() else durations.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
