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
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--key", metavar="VKEY", help="refuse a backup of any other ledger")

    def prepare(self, options: dict[str, Any]) -> None:
        """Nothing is made until the backup has verified."""

    def handle(self, *, file: Path, key: str | None, **_: Any) -> None:
        backup = Backup(file, None if key is None else Verifier.parse(key))
        restores.restore(backup, projections.verify)
        head = backup.checkpoint
        entries, root = count(head.size, "entry", "entries"), b64encode(head.root).decode()
        note(
            f"Restored {entries}. Root: {root}\n"
            "Unspent approvals, grants and sign-ins are void. All agents are stopped until an "
            "admin has reviewed people, tokens and policy in the console."
        )
