from argparse import ArgumentParser
from typing import Any

from console.operator import OperatorCommand, note
from ledger import agents, people
from ledger.signing import OPERATOR


class Command(OperatorCommand):
    help = "Add an agent, or rotate or revoke its tokens. A token is printed once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add an agent, and print its token")
        rotate = verbs.add_parser("rotate", help="print a new token; the old works for an hour")
        revoke = verbs.add_parser("revoke", help="end all its tokens now")
        for verb in (add, rotate, revoke):
            verb.add_argument("name", metavar="NAME")
        add.add_argument(
            "--owner", metavar="USER", help="who answers for it; default: the first admin"
        )
        add.add_argument(
            "--kinds", metavar="K,…", help="the only kinds of action that it may ask about"
        )
        add.add_argument(
            "--watcher",
            action="store_true",
            help="it may only read checkpoints, proofs and metrics",
        )

    def handle(
        self,
        *,
        verb: str,
        name: str,
        owner: str | None = None,
        kinds: str | None = None,
        watcher: bool = False,
        **_: Any,
    ) -> None:
        if verb == "rotate":
            print(agents.rotate(name, actor=OPERATOR))
        elif verb == "revoke":
            agents.revoke(name, actor=OPERATOR)
            note(f"No token of {name} works now.")
        else:
            user = people.first_admin() if owner is None else people.find(owner)
            limited = [] if kinds is None else [kind.strip() for kind in kinds.split(",")]
            print(agents.add_agent(name, user, limited, watcher=watcher, actor=OPERATOR))
