from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from console.operator import OperatorCommand, note
from ledger import policies, policy_changes
from ledger.signing import OPERATOR
from sayso.documents import read_text
from sayso.text import count, shorten, visible

_UNSET = "# No policy has been set, so every action is asked about.\nrules: []"


class Command(OperatorCommand):
    help = "Set, show or test the policy."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        for verb, what in (
            ("set", "replace the policy"),
            ("test", "show what it would have done to past gates, and change nothing"),
        ):
            verbs.add_parser(verb, help=what).add_argument("file", type=Path, metavar="FILE")
        verbs.add_parser("show", help="print the policy in force, as it was written")

    def handle(self, *, verb: str, file: Path = Path(), **_: Any) -> None:
        before = policies.current().text
        if verb == "show":
            print(before.rstrip() or _UNSET)
        elif verb == "test":
            source = read_text(file)
            rehearsal = policy_changes.Rehearsal(policy_changes.read(str(file), source))
            print(visible("\n".join([*policy_changes.diff(before, source), *_report(rehearsal)])))
        else:
            source = read_text(file)
            policy, changed = policy_changes.set_policy(str(file), source, actor=OPERATOR)
            rules, gates = count(len(policy.rules), "rule"), count(changed, "open gate")
            lines = [*policy_changes.diff(before, source), *policy_changes.warnings(policy)]
            lines.append(f"The policy now has {rules}. That changed the terms of {gates}.")
            note(visible("\n".join(lines)))


def _report(rehearsal: policy_changes.Rehearsal) -> Iterator[str]:
    yield str(rehearsal)
    for change in rehearsal.changes:
        story, action, (before, after) = change.story, change.action, change.words
        rule = f" by “{change.after.rule}”" if change.after.rule else ""
        what = f"{action.kind} {shorten(action.target, 60)} ({story.state})"
        yield f"  gate {story.gate}, {what}: {before} → {after}{rule}"
    if rehearsal.idle:
        yield f"No past gate falls under: {', '.join(f'“{name}”' for name in rehearsal.idle)}."
    yield from rehearsal.warnings
