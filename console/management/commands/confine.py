import sys
from argparse import REMAINDER, ArgumentParser
from typing import Any

from console.operator import OperatorCommand
from ledger import home
from sayso.errors import BadInput
from workers import confinement


class Command(OperatorCommand):
    help = "Run your own agent in this directory, unable to see Sayso's home."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "command", nargs=REMAINDER, metavar="COMMAND", help="after --, as in: -- claude"
        )

    def prepare(self, options: dict[str, Any]) -> None:
        """It needs no database. The home must exist, or there would be nothing to cover over."""
        home.create()

    def handle(self, *, command: list[str], **_: Any) -> None:
        if not (command := command[command[:1] == ["--"] :]):
            raise BadInput("Name the agent to run, as in: sayso confine -- claude")
        sys.exit(confinement.run(command))
