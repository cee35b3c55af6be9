from argparse import ArgumentParser
from typing import Any

from console.operator import OperatorCommand
from workers import projects
from workers.triage import reflections


class Command(OperatorCommand):
    help = "Print a project's inbox as Markdown."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", help="needed when there are several")

    def handle(self, *, project: str | None, **_: Any) -> None:
        print(reflections.markdown(projects.find(project)), end="")
