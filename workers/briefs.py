"""Reads the brief that a maker may leave. It is the maker's claim, and no check ever sees it."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from ledger import blobs
from sayso import canonical
from sayso.actions import Brief
from sayso.text import readable
from workers import leaks
from workers.models import Attempt, Run

FILE = "brief.json"
_MAX_BYTES = 20_000
_LAST_WORDS = 2000


def read(written: bytes, last_words: str) -> Brief | None:
    """One that does not fit the form is shown as plain text, and so are the maker's last words if
    it left none."""
    text = readable(leaks.masked(written))
    with suppress(ValueError):
        return Brief.model_validate(canonical.strict(text))
    said = text.strip() or last_words.strip()
    return Brief(reasoning="…" * (len(said) > _LAST_WORDS) + said[-_LAST_WORDS:]) if said else None


def of(attempt: Attempt) -> Brief | None:
    return Brief.model_validate_json(blobs.get(attempt.brief)) if attempt.brief else None


def of_run(run: Run) -> Brief | None:
    """Those of the makers whose work is in the result, each line under its node's name."""
    passed = Attempt.objects.filter(node__run=run, node__outcome="passed", state="passed")
    latest = {a.node.name: a for a in passed.filter(node__kind="make").select_related("node")}
    found = {name: brief for name, attempt in latest.items() if (brief := of(attempt))}
    if not (run.limits and found):
        return next(iter(found.values()), None)
    merged: dict[str, object] = {}
    for key, blank in Brief():
        said = [
            f"{name}: {line}"
            for name, brief in found.items()
            for line in (getattr(brief, key) if blank == [] else [getattr(brief, key)])
            if line
        ]
        merged[key] = said if blank == [] else "\n".join(said)
    return Brief.model_validate(merged)


def left_in(outbox: Path) -> bytes:
    """The maker chose what is there: it may be a link to a key, or a pipe that never ends."""
    with suppress(OSError):
        descriptor = os.open(outbox / FILE, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.read(descriptor, _MAX_BYTES)
        finally:
            os.close(descriptor)
    return b""
