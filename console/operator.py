"""Runs the operator's commands, for `sayso` and for manage.py alike."""

import os
import sys
from typing import Any

import django
from django.core.management import (
    BaseCommand,
    CommandError,
    call_command,
    get_commands,
    load_command_class,
)
from django.db import DatabaseError, connection

from sayso.errors import SaysoError


def main(name: str, arguments: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    command = load_command_class(get_commands()[name], name)
    command._called_from_command_line = True  # type: ignore[attr-defined]
    options = command.create_parser("sayso", name).parse_args(arguments)
    try:
        command.execute(**vars(options))
    except CommandError as error:
        raise SaysoError(str(error)) from None


class OperatorCommand(BaseCommand):
    """Makes the home and the database ready first, and turns Sayso's errors into plain lines."""

    expects_new_home = False
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare(options)
            return super().execute(*args, **options)
        except SaysoError as error:
            raise CommandError(str(error)) from None
        except UnicodeError:
            raise CommandError("An argument or the input is not UTF-8 text.") from None
        except DatabaseError as error:
            raise CommandError(
                f"The database refused: {str(error).strip().splitlines()[0]}"
            ) from None

    def prepare(self, options: dict[str, Any]) -> None:
        from ledger import guards

        open_database()
        guards.check()
        self.start_log()

    def start_log(self) -> None:
        from ledger import home, signing

        if signing.start_log() and not self.expects_new_home:
            note(f"Started a new ledger in {home.path()}.")


def require_ledger() -> None:
    """A command that reports on the ledger must not make an empty one, and report on that."""
    from ledger import home, signing, trust

    if home.read(signing.KEY) is None and home.read(trust.PUBLIC_KEY) is None:
        raise SaysoError(
            f"There is no ledger in {home.path()}. Run this on the server, with its SAYSO_HOME."
        )


def open_database() -> None:
    """Create or upgrade it if need be."""
    from ledger import home, startup

    with home.locked("migrate"):
        startup.connect()
        if startup.needs_migrating():
            try:
                call_command("migrate", verbosity=0)
            except CommandError as error:
                if connection.vendor != "postgresql":
                    raise
                raise SaysoError(f"{error}\nRun `sayso migrate` as the database's owner.") from None


def note(text: str) -> None:
    """For people. Standard output is kept for what a script would capture."""
    print(text, file=sys.stderr, flush=True)
