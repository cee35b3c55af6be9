"""Answers, from an export alone: was every such action in that period approved by enough people?"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

from sayso import durations, outside
from sayso.commands import verify
from sayso.errors import BadInput
from sayso.matching import fits
from sayso.replay import Redemption, Replay
from sayso.sentences import REDACTED, actor_name
from sayso.text import count, shorten, visible

FINDINGS = 3
Value = TypeVar("Value")


def _argument(read: Callable[[str], Value], fix: str) -> Callable[[str], Value]:
    def convert(text: str) -> Value:
        try:
            return read(text)
        except ValueError:
            raise ArgumentTypeError(fix) from None

    return convert


def add_arguments(parser: ArgumentParser) -> None:
    span = _argument(outside.span, "write a date or a time, as in 2027-01-31")
    parser.add_argument("file", type=Path, metavar="EXPORT")
    parser.add_argument("--kind", default="*", help="a pattern; default: any")
    parser.add_argument("--target", default="*", help="a pattern; default: any")
    parser.add_argument("--from", dest="first", type=span, metavar="DATE", help="UTC, inclusive")
    parser.add_argument("--to", dest="last", type=span, metavar="DATE", help="UTC, inclusive")
    parser.add_argument("--approvals", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CSV",
        help="what was done, with `target` and `time` columns",
    )
    parser.add_argument(
        "--within",
        type=_argument(durations.parse, "write a length of time, such as 2h"),
        default=3600,
        metavar="TIME",
        help="how long after its redemption a row may be; default: 1h",
    )
    verify.add_trust(parser, key_required=False)


def _is_similar(options: Namespace, redemption: Redemption) -> bool:
    """One whose target is redacted may be, so it is held to the same standard."""
    action = redemption.action
    kind = action.kind if action else redemption.story.opened.kind
    return fits(kind, [options.kind]) and (not action or fits(action.target, [options.target]))


class Audit:
    def __init__(self, options: Namespace, replay: Replay) -> None:
        self._options, self._replay = options, replay
        self._first = options.first.first if options.first else datetime.min.replace(tzinfo=UTC)
        self._last = options.last.last if options.last else datetime.max.replace(tzinfo=UTC)
        if self._first > self._last:
            raise BadInput("--from is after --to.")
        self._similar = [r for r in replay.redemptions if _is_similar(options, r)]
        self.audited = [
            r
            for r in self._similar
            if self._first <= max(r.reached, r.entry.time) and r.entry.time <= self._last
        ]
        self.policies = [e for e in replay.policies if self._first <= e.time <= self._last]

    @property
    def short(self) -> list[Redemption]:
        needed = self._options.approvals
        return [r for r in self.audited if r.backdated or len(self._counted(r)) < needed]

    def _counted(self, redemption: Redemption) -> list[str]:
        """With pins, only what a pinned passkey signed. No grant, if the action is redacted."""
        return [
            actor_name(person) + " (by grant)" * (entry.type == "grant.given")
            for person, entry in redemption.approvals.items()
            if not self._options.passkeys or self._replay.proofs.get(entry.index) == "pinned"
            if redemption.action or entry.type != "grant.given"
        ]

    def compare(self, rows: Sequence[outside.Row]) -> tuple[list[outside.Row], list[outside.Row]]:
        """The rows that it is about, and those of them that no gate covers."""
        options = self._options
        about = [
            row
            for row in rows
            if fits(row.target, [options.target])
            and fits(row.cells.get("kind", options.kind), [options.kind])
            and row.when.last >= self._first
            and row.when.first <= self._last
        ]
        covering, left = outside.cover(about, self._similar, timedelta(seconds=options.within))
        # One from just before the period is the authority for a row inside it.
        audited = {r.entry.index: r for r in (*self.audited, *covering)}
        self.audited = [audited[index] for index in sorted(audited)]
        return about, left

    def report(self) -> Iterator[str]:
        needed = count(self._options.approvals, "approval")
        needed += " signed by pinned passkeys" * bool(self._options.passkeys)
        yield f"Of {count(len(self.audited), 'action')}, {len(self.short):,} had under {needed}."
        for redemption in self.short:
            story, entry, action, *_ = redemption
            what = f"{action.kind} {shorten(action.target, 200)}" if action else REDACTED
            by = ", ".join(self._counted(redemption)) or "nobody"
            by += ", and backdated" * redemption.backdated
            yield f"  {entry.time:%Y-%m-%d %H:%M} UTC  gate {story.gate}, {what}: approved by {by}"
        yield f"The policy was changed {count(len(self.policies), 'time')} in the period."
        for entry in self.policies:
            by = actor_name(entry.actor)
            yield f"  {entry.time:%Y-%m-%d %H:%M} UTC  entry {entry.index}, by {by}"


def handle(options: Namespace) -> int:
    rows = outside.read(options.against) if options.against else None
    result, lines = verify.check(options, partial(_is_similar, options))
    if result.told:
        raise BadInput("That is one gate's receipt. An audit needs an export.")
    if options.key is None:
        lines.append(
            "No --key was given, so this shows that the file is whole, but not whose it is."
        )
    audit = Audit(options, result.replay)
    about, missing = audit.compare(rows or [])
    lines += ["", *audit.report()]
    if rows is not None:
        listed = f"{len(about):,} of the {count(len(rows), 'row')} in {options.against}"
        lines.append(f"The audit is about {listed}, and no gate covers {len(missing):,} of those.")
        lines += [
            f"  {row.when.first:%Y-%m-%d %H:%M %Z}  line {row.line}, {shorten(row.target, 200)}"
            for row in missing
        ]
    passed = not (audit.short or missing)
    matched = audit.audited and (about or not rows)
    if passed and not matched:
        lines += ["", "Nothing matched. Check the kind, the target and the period."]
    else:
        lines += ["", "Yes: every one had its approvals." if passed else "No."]
    print(visible("\n".join(lines)))
    return 0 if passed and matched else FINDINGS
