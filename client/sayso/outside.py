"""Another system's list of what was done, set beside the redemptions in a ledger."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from sayso.actions import Action
from sayso.authority import SKEW
from sayso.errors import BadInput
from sayso.replay import Redemption


class Span(NamedTuple):
    first: datetime
    last: datetime


def span(text: str) -> Span:
    """A moment in ISO 8601, or all of a date. Without a zone it is UTC."""
    try:
        day = date.fromisoformat(text)
    except ValueError:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        return Span(*[moment if moment.tzinfo else moment.replace(tzinfo=UTC)] * 2)
    return Span(datetime.combine(day, time.min, UTC), datetime.combine(day, time.max, UTC))


class Row(NamedTuple):
    line: int
    target: str
    when: Span
    cells: dict[str, str]


def read(path: Path) -> list[Row]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.") from None
    heading = text.lstrip().partition("\n")[0]
    table = csv.reader(
        io.StringIO(text, newline=""), delimiter=max(",;\t", key=heading.count), strict=True
    )
    try:
        lines = [
            (table.line_num, [c.strip() for c in cells])
            for cells in table
            if "".join(cells).strip()
        ]
    except csv.Error as error:
        raise BadInput(f"{path}:{table.line_num}: this is not well-formed CSV: {error}.") from None
    names = [name.casefold() for name in lines[0][1]] if lines else []
    if any(names.count(name) != 1 for name in ("target", "time")):
        raise BadInput(f"{path}: its first line must name one column `target` and one `time`.")
    return [_row(path, number, names, cells) for number, cells in lines[1:]]


def _row(path: Path, number: int, names: list[str], cells: list[str]) -> Row:
    named = dict(zip(names, cells, strict=False))
    if any(cells[len(names) :]) or not named.get("target"):
        raise BadInput(f"{path}:{number}: it has no target, or more cells than there are columns.")
    try:
        when = span(named.pop("time", ""))
        if not 1970 <= when.first.year < 9000:
            raise ValueError(when)
    except ValueError:
        raise BadInput(f"{path}:{number}: write its time as 2027-01-31T14:05:00Z.") from None
    named["kind"] = named.get("kind", "").lower()
    return Row(number, named.pop("target"), when, {k: v for k, v in named.items() if v})


def cover(
    rows: Sequence[Row], redemptions: Iterable[Redemption], within: timedelta
) -> tuple[list[Redemption], list[Row]]:
    """The redemptions that cover a row, and the rows that none covers. Each covers one: of its
    target, up to `within` after it, with nothing in its other columns that the action denies."""
    spent: defaultdict[str, list[tuple[Redemption, Action]]] = defaultdict(list)
    for redemption in redemptions:
        if redemption.action:
            spent[redemption.action.target].append((redemption, redemption.action))
    covering, left = [], []
    # The row whose time runs out first takes the earliest that fits, to leave most for the rest.
    for row in sorted(rows, key=lambda row: row.when.last):
        first, last = row.when.first - within, row.when.last + SKEW
        fitting = (
            place
            for place, (redemption, action) in enumerate(spent[row.target])
            if first <= redemption.entry.time <= last and _agrees(row, redemption, action)
        )
        if (place := next(fitting, None)) is None:
            left.append(row)
        else:
            covering.append(spent[row.target].pop(place)[0])
    return covering, sorted(left)


def _agrees(row: Row, redemption: Redemption, action: Action) -> bool:
    params = {name.casefold(): value for name, value in action.params.items()}
    known = params | {"kind": action.kind, "gate": redemption.story.gate}
    for name in row.cells.keys() & known.keys():
        value = known[name] if isinstance(known[name], str) else json.dumps(known[name])
        abbreviated = name == "commit" and len(row.cells[name]) >= 7
        if row.cells[name] != (value[: len(row.cells[name])] if abbreviated else value):
            return False
    return True
