"""What redaction means for runs. One that is going keeps what it runs on, and one that has ended
is shown without it."""

from typing import Any

from ledger import blobs, log
from sayso.entries import Entry
from sayso.errors import Refused
from sayso.run_wire import LIVE_RUN
from sayso.sentences import REDACTED
from workers.models import Run

_RUN_ON = frozenset(
    {"source", "graph", "contract", "bundle", "offer", "paths", "result", "repairs"}
)


def on_redacting(digest: str, entries: list[Entry], **_: Any) -> None:
    for entry in entries:
        names = {name for name, named in entry.blobs.items() if named == digest}
        for run in Run.objects.filter(pk=Run.id_in(entry.origin) or 0):
            if names & _RUN_ON and run.state in LIVE_RUN:
                raise Refused("needed", f"Run {run.pk} is still using this. Stop it first.")
            if copied := names & {"title", "note"}:
                Run.objects.filter(pk=run.pk).update(**dict.fromkeys(copied, REDACTED))


def era() -> int | None:
    """What is remembered by digest is remembered under this too, so that a redaction ends it."""
    latest = log.latest("blob.redacted")
    return latest.index if latest else None


def read(digest: str) -> bytes | None:
    """For a blob that has a structure, which its stand-in lacks."""
    return intact(blobs.get(digest)) if digest else None


def intact(content: bytes) -> bytes | None:
    return None if content == REDACTED.encode() else content
