import shutil
import sys
import tempfile
from argparse import ArgumentParser
from base64 import b64encode
from pathlib import Path
from typing import Any

from console.operator import OperatorCommand, note
from ledger import restores
from ledger.backups import Backup
from sayso.notes import Verifier
from sayso.text import count
from workers import projections


class Command(OperatorCommand):
    help = "Verify a backup, and bring it into a new home and an empty database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="or - for standard input")
        parser.add_argument("--key", metavar="VKEY", help="refuse a backup of any other ledger")

    def prepare(self, options: dict[str, Any]) -> None:
        """Nothing is made until the backup has verified."""

    def handle(self, *, file: str, key: str | None, **_: Any) -> None:
        pinned = None if key is None else Verifier.parse(key)
        backup = _from_input(pinned) if file == "-" else Backup(Path(file), pinned)
        restores.restore(backup, projections.verify)
        head = backup.checkpoint
        entries, root = count(head.size, "entry", "entries"), b64encode(head.root).decode()
        note(
            f"Restored {entries}. Root: {root}\n"
            "Unspent approvals, grants and sign-ins are void. All agents are stopped until an "
            "admin has reviewed people, tokens and policy in the console."
        )


def _from_input(pinned: Verifier | None) -> Backup:
    """A zip file is read from its end. The backup holds the copy open after it is deleted."""
    with tempfile.NamedTemporaryFile(prefix="standard-input-") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        return Backup(Path(copy.name), pinned)
