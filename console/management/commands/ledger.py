import sys
from argparse import ArgumentParser
from base64 import b64encode
from typing import Any

from console.operator import OperatorCommand, note, open_database, require_ledger
from ledger import audit, exports, guards, home, passkeys, signing, trust
from ledger.models import User
from sayso.errors import BadInput
from sayso.text import count
from workers import projections


class Command(OperatorCommand):
    help = "Verify, export or watch the ledger, and look after its key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("verify", help="check every entry, blob and projection")
        verbs.add_parser("export", help="write the whole ledger as JSON Lines")
        verbs.add_parser("key", help="print the verifier key, for `sayso verify --key`")
        verbs.add_parser("passkeys", help="print people's passkeys, for `sayso verify --passkeys`")
        verbs.add_parser("rotate", help="sign with a new key from now on, and print it")
        verbs.add_parser("resume", help="verify, then lift the alarm with an entry").add_argument(
            "--reason", required=True, help="what was wrong, and what you did about it"
        )
        verbs.add_parser("watch", help="from any machine, fail loudly if history is rewritten")

    def prepare(self, options: dict[str, Any]) -> None:
        """These are for looking into a damaged ledger too, so damage must not stop them here."""
        if options["verb"] != "key":
            require_ledger()
        open_database()
        if home.read(trust.PUBLIC_KEY) is None:
            self.start_log()

    def handle(self, *, verb: str, reason: str = "", **_: Any) -> None:
        if verb == "key":
            print(trust.keys().current)
        elif verb == "passkeys":
            sys.stdout.writelines(f"{line}\n" for line in passkeys.pin_lines(User.objects.all()))
        elif verb == "rotate":
            print(signing.rotate(actor=signing.OPERATOR))
            note("The old key is destroyed. Whoever pinned it can still verify everything.")
        elif verb == "resume":
            guards.check()
            audit.lift_alarm(projections.verify, reason=reason, actor=signing.OPERATOR)
            note("The ledger verifies, and the alarm is lifted.")
        elif verb == "watch":
            raise BadInput("Watching needs no server's home. Run `sayso ledger watch`.")
        elif verb == "export":
            sys.stdout.writelines(exports.export())
        else:
            checkpoint = audit.verify(projections.verify)
            guards.check()
            entries, root = count(checkpoint.size, "entry", "entries"), b64encode(checkpoint.root)
            print(f"Verified {entries}, their blobs and every projection. Root: {root.decode()}")
            if trust.alarm():
                note("An earlier alarm still stands. Lift it with `sayso ledger resume`.")
