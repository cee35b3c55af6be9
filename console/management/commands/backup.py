from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.operator import OperatorCommand, note
from ledger import backups
from sayso.text import count
from workers import projections


class Command(OperatorCommand):
    help = "Write the keys and the database to one file. The server can go on running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *, file: Path, **_: Any) -> None:
        entries = count(backups.write(file, projections.verify), "entry", "entries")
        note(
            f"Wrote {entries} to {file}. It holds the signing key, so keep it as safe as the home."
        )
