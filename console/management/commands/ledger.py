import sys
from argparse import ArgumentParser
from base64 import b64encode
from typing import Any

from console.operator import OperatorCommand, open_database
from ledger import audit, exports, guards, home, signing, trust
from sayso.text import count
from workers import projections


class Command(OperatorCommand):
    help = "Verify or export the ledger, or print its key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("verify", help="check every entry, blob and projection")
        verbs.add_parser("export", help="write the whole ledger as JSON Lines")
        verbs.add_parser("key", help="print the verifier key, for `sayso verify --key`")

    def prepare(self, options: dict[str, Any]) -> None:
        """These are for looking into a damaged ledger too, so damage must not stop them here."""
        open_database()
        if home.read(trust.PUBLIC_KEY) is None:
            signing.start_log()

    def handle(self, *, verb: str, **_: Any) -> None:
        if verb == "key":
            print(trust.verifier())
        elif verb == "export":
            sys.stdout.writelines(exports.export())
        else:
            checkpoint = audit.verify(projections.verify)
            guards.check()
            entries, root = count(checkpoint.size, "entry", "entries"), b64encode(checkpoint.root)
            print(f"Verified {entries}, their blobs and every projection. Root: {root.decode()}")
