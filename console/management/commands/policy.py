from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.operator import OperatorCommand, note
from ledger import blobs, policies, policy_changes
from ledger.signing import OPERATOR
from sayso.documents import read_text
from sayso.text import count


class Command(OperatorCommand):
    help = "Set or show the policy."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("set", help="replace the policy").add_argument(
            "file", type=Path, metavar="FILE"
        )
        verbs.add_parser("show", help="print the policy in force, as it was written")

    def handle(self, *, verb: str, file: Path = Path(), **_: Any) -> None:
        if verb == "set":
            policy, changed = policy_changes.set_policy(str(file), read_text(file), actor=OPERATOR)
            rules, gates = count(len(policy.rules), "rule"), count(changed, "open gate")
            note(f"The policy now has {rules}. That changed the terms of {gates}.")
        elif source := policies.current().source:
            print(blobs.get(source).decode().rstrip())
        else:
            print("# No policy has been set, so every action is asked about.\nrules: []")
