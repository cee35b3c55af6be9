import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso.errors import BadInput, SaysoError
from sayso.hooks import codex_trust, installs
from sayso.hooks.answers import respond
from sayso.hooks.hosts import HOSTS, Host
from sayso.text import visible

_INSTALLED_WAIT = 3600


def add_arguments(parser: ArgumentParser) -> None:
    names = "|".join(HOSTS)
    parser.usage = f"sayso hook [install] {names} [--wait SECONDS] [--project [DIRECTORY]]"
    parser.add_argument(
        "install", nargs="?", choices=["install"], help="merge the hook into the agent's settings"
    )
    parser.add_argument("host", choices=HOSTS, help="without `install`, answer the event on stdin")
    parser.add_argument(
        "--wait",
        type=int,
        metavar="SECONDS",
        help=f"how long a call waits for a decision; install sets {_INSTALLED_WAIT}",
    )
    parser.add_argument(
        "--project",
        nargs="?",
        type=Path,
        const=Path(),
        metavar="DIRECTORY",
        help="install for one project, and not for all of yours",
    )


def handle(options: Namespace) -> int:
    host = HOSTS[options.host]
    if options.install:
        _install(host, options.project, _INSTALLED_WAIT if options.wait is None else options.wait)
    else:
        respond(host, options.wait)
    return 0


def _install(host: Host, project: Path | None, wait: int) -> None:
    if not 0 <= wait <= 86400:
        raise BadInput("--wait: give from 0 to 86400 seconds.")
    if project and not project.is_dir():
        raise BadInput(f"--project: {project} is not a directory.")
    path = installs.settings_file(host, project).absolute()
    installs.install(host, path, wait)
    print(visible(f"The hook is in {path}. It applies from {host.title}'s next start."))
    if host.name == "codex":
        try:
            codex_trust.trust(path, installs.command(host, wait), (project or Path()).absolute())
            print("Codex now trusts it.")
        except (SaysoError, OSError) as error:
            advice = "Nothing is gated until you trust it under /hooks in Codex."
            print(visible(f"{advice} That could not be done for you. {error}"), file=sys.stderr)
