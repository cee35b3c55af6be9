import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from console.operator import OperatorCommand, note
from ledger import people
from ledger.models import User
from ledger.signing import OPERATOR
from sayso.errors import BadInput


class Command(OperatorCommand):
    help = "Add a person."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser("add", help=self.help)
        add.add_argument("name", metavar="NAME")
        add.add_argument("--role", required=True, choices=User.Role.values)
        add.add_argument(
            "--password-stdin", action="store_true", help="read it from standard input"
        )

    def handle(self, *, name: str, role: str, password_stdin: bool, **_: Any) -> None:
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        elif not sys.stdin.isatty():
            raise BadInput("There is no terminal to ask for a password on. Use --password-stdin.")
        elif (password := getpass("Password: ")) != getpass("Again: "):
            raise BadInput("The two passwords differ.")
        user = people.add_user(name, role, password, actor=OPERATOR)
        note(f"Added {user.username} as an {role}.")
