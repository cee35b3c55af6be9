"""Gates as CSV, in which no cell is a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from ledger import records
from ledger.models import Gate
from ledger.records import Record
from sayso import canonical
from sayso.entries import timestamp
from sayso.sentences import actor_name
from sayso.text import shorten, visible

_BATCH = 200
_CELL = 32_000
"""Excel spills a longer one into the next row."""
# A reader whose separator is not the comma starts a new cell after its own.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\n]))(?=[\s\"]*[=+\-@＝＋－＠])")
_COLUMNS = (
    *("gate", "asked_at", "agent", "requester", "kind", "target", "summary", "params", "digest"),
    *("rule", "state", "approvals", "approvals_needed", "approved_by", "decisions"),
    *("redeemed_at", "outcome"),
)


def _cells(record: Record) -> Iterable[object]:
    story, action = record.story, record.action
    redeemed = next((e.time for e in story.entries if e.type == "gate.redeemed"), None)
    return (
        *(story.gate, timestamp(story.opening.time), story.opened.agent, story.requester),
        *(action.kind, action.target, record.claims.summary),
        *(canonical.dumps(action.params).decode(), story.digest, story.terms.rule, story.state),
        *(len(story.approvals), story.needed, ", ".join(map(actor_name, story.approvals))),
        "\n".join(
            f"{timestamp(d.at)} {d.by} {d.decision}: {shorten(d.reason, 10_000)}"
            for d in record.decisions
        ),
        *(redeemed and timestamp(redeemed), story.outcome),
    )


def _defused(value: object) -> str:
    text = _FORMULA.sub("'", visible("" if value is None else str(value)))
    return text if len(text) <= _CELL else text[:_CELL] + "… [cut]"


def lines(gates: QuerySet[Gate]) -> Iterator[str]:
    """Oldest first. The byte-order mark is what tells Excel that it is UTF-8."""
    yield "\ufeff" + ",".join(_COLUMNS) + "\r\n"
    after = 0
    while batch := records.load(gates.filter(pk__gt=after).order_by("id")[:_BATCH]):
        csv.writer(text := io.StringIO()).writerows(map(_defused, _cells(r)) for r in batch)
        yield text.getvalue()
        after = int(batch[-1].story.gate)
