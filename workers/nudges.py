"""After a commit that concerns a run or triage, asks a worker to look at it."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sayso.entries import Entry

logger = logging.getLogger(__name__)
# A worker has these in hand, and they make nothing else due.
_MIDWAY = ("attempt.started", "attempt.worked", "attempt.committed")
# On its own thread, so that a slow or absent broker never delays a decision.
_sender = ThreadPoolExecutor(1, thread_name_prefix="nudges")


def on_commit(entries: list[Entry], **_: Any) -> None:
    from workers.models import Run

    for run in {Run.id_in(entry.origin) for entry in entries if entry.type not in _MIDWAY}:
        if run:
            _sender.submit(_send, "advance", run)
    if any(_concerns_triage(entry) for entry in entries):
        _sender.submit(_send, "triage")


def _concerns_triage(entry: Entry) -> bool:
    ours = (entry.origin or "").startswith(("finding:", "scan:"))
    return ours and entry.type in ("scan.requested", "gate.decided", "gate.granted", "gate.revoked")


def _send(task: str, *arguments: int) -> None:
    from workers import broker

    try:
        broker.prepare()
        broker.send(task, *arguments)
    except Exception as error:
        logger.warning("Work will wait for the sweep: the broker said %s", error)
