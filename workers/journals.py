"""Rows whose every change is an entry that names the columns, so that one fold verifies them."""

from collections import defaultdict
from typing import Any

from ledger import log
from ledger.models import Entry
from ledger.projections import compare, same_rows
from ledger.stories import SAYSO
from workers.models import Finding, Scan, Schedule

Journalled = Finding | Scan | Schedule


def origin(row: Journalled) -> str:
    return f"{row._meta.model_name}:{row.pk}"


def record(
    row: Journalled,
    verb: str,
    *,
    actor: str = SAYSO,
    blobs: dict[str, bytes] | None = None,
    **columns: Any,
) -> None:
    """Columns hold nobody's text: that goes in blobs."""
    for column, value in columns.items():
        setattr(row, column, value)
    row.save(update_fields=list(columns) if row.pk else None)
    log.append(
        f"{row._meta.model_name}.{verb}", actor, origin=origin(row), data=columns, blobs=blobs
    )


def verify() -> None:
    for model in (Finding, Scan, Schedule):
        name = str(model._meta.model_name)
        with log.writing():
            told: dict[str | None, dict[str, Any]] = defaultdict(dict)
            for entry in log.read(
                Entry.objects.filter(type__startswith=f"{name}.").order_by("index")
            ):
                told[entry.origin] |= entry.data
            rows = {origin(row): row for row in model.objects.all()}
        same_rows("the", zip(rows), zip(told))
        for key, row in rows.items():
            compare(f"{name.capitalize()} {row.pk}", row, told[key])
