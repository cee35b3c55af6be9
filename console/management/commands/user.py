import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.conf import settings

from console import accounts, first_admin
from console.operator import OperatorCommand, note
from ledger import people
from ledger.models import User
from ledger.signing import OPERATOR
from sayso.errors import BadInput


class Command(OperatorCommand):
    help = "Add a person, deactivate one, or let one back in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a person")
        deactivate = verbs.add_parser("deactivate", help="end their access and unspent approvals")
        reset = verbs.add_parser(
            "reset", help="clear their sign-in, and print a link for a new one"
        )
        verbs.add_parser("link", help="print the one-time link that creates the first admin")
        for verb in (add, deactivate, reset):
            verb.add_argument("name", metavar="NAME")
        add.add_argument("--role", required=True, choices=User.Role.values)
        add.add_argument("--email", default="", help="for notices and single sign-on")
        add.add_argument("--team", action="append", default=[], help="may be repeated")
        add.add_argument(
            "--password-stdin", action="store_true", help="read it from standard input"
        )

    def handle(self, *, verb: str, name: str = "", **options: Any) -> None:
        server = settings.SAYSO_URL or "http://127.0.0.1:8000"
        if verb == "link":
            if not (link := first_admin.link(server)):
                raise BadInput("There is an admin already. `sayso user reset NAME` lets one in.")
            print(link)
        elif verb == "deactivate":
            note(f"Deactivated {people.change_user(name, active=False, actor=OPERATOR)}.")
        elif verb == "reset":
            secret = accounts.reset(name, actor=OPERATOR)
            note("This link lets them choose a password. It works once.")
            print(f"{server}/enter/{secret}/")
        else:
            role, password = options["role"], _password(options["password_stdin"])
            details = {"email": options["email"], "teams": options["team"]}
            user = people.add_user(name, role, password, **details, actor=OPERATOR)
            note(f"Added {user.username} as an {role}.")


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise BadInput("There is no terminal to ask for a password on. Use --password-stdin.")
    if (password := getpass("Password: ")) != getpass("Again: "):
        raise BadInput("The two passwords differ.")
    return password
