from argparse import ArgumentParser
from typing import Any

from console.operator import OperatorCommand, note
from ledger import signing
from workers import projects


class Command(OperatorCommand):
    help = "Add a repository for runs to work on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser("add", help=self.help)
        add.add_argument("name", metavar="NAME")
        add.add_argument("repo", metavar="REPO", help="a path or a git URL")
        add.add_argument(
            "--runner", required=True, metavar="R", help="the maker: an executable's path"
        )
        add.add_argument("--evaluator", metavar="R", help="default: the runner, read-only")
        add.add_argument("--setup", metavar="CMD", help="runs in each fresh checkout")
        add.add_argument(
            "--check",
            action="append",
            default=[],
            metavar="CMD",
            help="for issues that list no proof",
        )

    def handle(self, **options: Any) -> None:
        project = projects.add_project(
            options["name"],
            options["repo"],
            runner=options["runner"],
            evaluator=options["evaluator"],
            setup=options["setup"],
            checks=options["check"],
            actor=signing.OPERATOR,
        )
        note(f"Added {project.name}, at {project.repo}.")
