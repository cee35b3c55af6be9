from argparse import ArgumentParser
from typing import Any

from console.operator import OperatorCommand
from ledger import agents, people
from ledger.models import User
from ledger.signing import OPERATOR
from sayso.errors import NotFound


class Command(OperatorCommand):
    help = "Add an agent, and print its token. The token is not shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser("add", help=self.help)
        add.add_argument("name", metavar="NAME")
        add.add_argument(
            "--owner", metavar="USER", help="who answers for it; default: the first admin"
        )
        add.add_argument(
            "--kinds", metavar="K,…", help="the only kinds of action that it may ask about"
        )

    def handle(self, *, name: str, owner: str | None, kinds: str | None, **_: Any) -> None:
        user = people.first_admin()
        if owner is not None and not (user := User.objects.filter(username=owner.lower()).first()):
            raise NotFound(f"There is no user named {owner}. Add one with `sayso user add`.")
        limited = [] if kinds is None else [kind.strip() for kind in kinds.split(",")]
        print(agents.add_agent(name, user, limited, actor=OPERATOR))
