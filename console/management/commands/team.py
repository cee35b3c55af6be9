from argparse import ArgumentParser
from typing import Any

from console.operator import OperatorCommand, note
from ledger import log, people
from ledger.signing import OPERATOR


class Command(OperatorCommand):
    help = "Add a team, for rules to name."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser("add", help=self.help)
        add.add_argument("name", metavar="NAME")
        add.add_argument("members", nargs="*", metavar="USER")

    def handle(self, *, name: str, members: list[str], **_: Any) -> None:
        with log.writing():
            team = people.add_team(name, actor=OPERATOR)
            for member in members:
                teams = [team.name, *people.describe(people.find(member))["teams"]]
                people.change_user(member, teams=teams, actor=OPERATOR)
        note(f"Added the team {team.name}.")
