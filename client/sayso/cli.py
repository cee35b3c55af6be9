"""The `sayso` executable. It imports a command's module only when that command is run."""

import os
import sys
from collections.abc import Callable
from importlib import import_module

from sayso import __version__
from sayso.errors import SaysoError

_CLIENT = {
    "run": "submit contracts or issues, and follow them",
    "check": "show a file's route and plan, without running it",
    "status": "show recent runs, or one run's progress",
    "checkout": "fetch a run's result into a worktree, to try it",
    "plan": "have a planner propose a contract or a graph for a goal",
    "report": "print a run's report, as Markdown or HTML",
    "rubric": "ask a person to change a graph's outcome checks",
    "turn": "take turns at a run with your own agent, woken by cron or a queue",
    "triage": "scan a project for work now, and fill its inbox",
    "init": "write starter AGENTS.md, POLICY.md and an example issue",
    "exec": "run a command once it is approved",
    "outcome": "say how an action went, when its agent could not",
    "hook": "gate the tool calls of Claude Code, Codex or Cursor",
    "mcp": "serve gates as MCP tools, or put gates in front of an MCP server",
    "verify": "check an export or a receipt, offline",
    "audit": "ask an export whether every such action had enough approvals",
    "ledger watch": "keep the last checkpoint, and fail loudly if history is rewritten",
}
# The server's distribution supplies these through the `sayso.commands` entry points.
_OPERATOR = {
    "demo": "try Sayso on example runs, in a throwaway home",
    "serve": "run the console, the API and a worker",
    "worker": "run a worker by itself",
    "migrate": "create or upgrade the database, and put its guards in place",
    "passwords": "make the passwords for Compose's services",
    "doctor": "test the sandbox, the runners and the projects' checks",
    "confine": "run your own agent here, unable to see Sayso's home",
    "user": "add a person, deactivate one, or let one back in",
    "team": "add a team, for rules to name",
    "agent": "add an agent, or rotate or revoke its tokens",
    "project": "add or change a repository for runs to work on",
    "schedule": "run triage, or a contract, on a schedule",
    "inbox": "print a project's inbox as Markdown",
    "policy": "set, show or test the policy",
    "ledger": "verify or export the ledger, and look after its key",
    "backup": "write the keys and the database to one file",
    "restore": "bring a backup into a new home",
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if (both := " ".join([name, *arguments[:1]])) in _CLIENT and arguments:
        name, arguments = both, arguments[1:]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(_find(name)(name, arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (SaysoError, OSError) as error:
        from sayso.text import visible

        named = isinstance(error, OSError) and error.filename
        sys.exit(visible(f"{error.filename}: {error.strerror}" if named else str(error)))  # type: ignore[union-attr]
    except KeyboardInterrupt:
        sys.exit(130)


def _find(name: str) -> Callable[[str, list[str]], int | None]:
    if name in ("-h", "--help", "help"):
        return lambda *_: print(_usage())
    if name == "--version":
        return lambda *_: print(f"sayso {__version__}")
    if name == "hook":
        return _run_hook
    if name in _CLIENT:
        return _run_client_command
    from importlib.metadata import entry_points

    for entry in entry_points(group="sayso.commands", name=name):
        return entry.load()  # type: ignore[no-any-return]
    if name in _OPERATOR:
        raise SaysoError(f"`sayso {name}` is part of the server, and only the client is installed.")
    raise SaysoError(f"There is no command `{name}`. See `sayso --help`.")


def _run_client_command(name: str, arguments: list[str]) -> int:
    from argparse import ArgumentParser

    command = import_module(f"sayso.commands.{name.split()[-1]}")
    parser = ArgumentParser(prog=f"sayso {name}", description=_CLIENT[name])
    command.add_arguments(parser)
    return int(command.handle(parser.parse_args(arguments)))


def _run_hook(name: str, arguments: list[str]) -> int:
    """A hook runs before every tool call, so its usual forms are spared the time of argparse."""
    from sayso.hooks.answers import respond
    from sayso.hooks.hosts import HOSTS

    match arguments:
        case [host] if host in HOSTS:
            respond(HOSTS[host], None)
        case [host, "--wait", seconds] if host in HOSTS and seconds.isdecimal():
            respond(HOSTS[host], int(seconds))
        case _:
            return _run_client_command(name, arguments)
    return 0


def _usage() -> str:
    lines = ["usage: sayso COMMAND [--help]"]
    for title, commands in (("On the server", _OPERATOR), ("Anywhere", _CLIENT)):
        lines += ["", f"{title}:", *(f"  {name:14}{text}" for name, text in commands.items())]
    return "\n".join(lines)
