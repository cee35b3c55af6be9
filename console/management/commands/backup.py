import shutil
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.operator import OperatorCommand, note, require_ledger
from ledger import backups
from sayso.errors import BadInput
from sayso.text import count
from workers import projections, scratch


class Command(OperatorCommand):
    help = "Write the keys and the database to one file. The server can go on running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="or - for standard output")

    def prepare(self, options: dict[str, Any]) -> None:
        require_ledger()
        super().prepare(options)

    def handle(self, *, file: str, **_: Any) -> None:
        size = _stream() if file == "-" else backups.write(Path(file), projections.verify)
        entries, place = count(size, "entry", "entries"), "standard output" if file == "-" else file
        note(
            f"Wrote {entries} to {place}. It holds the signing key, so keep it as safe as the home."
        )


def _stream() -> int:
    """Nothing is sent until the backup is whole and sound."""
    if sys.stdout.isatty():
        raise BadInput("A backup is a zip file. Send it to a file or a pipe.")
    with scratch.directory("backup") as folder:
        size = backups.write(folder / "sayso.zip", projections.verify)
        with (folder / "sayso.zip").open("rb") as made:
            shutil.copyfileobj(made, sys.stdout.buffer)
    sys.stdout.flush()
    return size
