"""Finds secrets, to keep them out of commits and of the ledger. It is offline, and tries none."""

import re
import threading
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from sayso.text import readable
from workers.quarantine import Quarantine

_lock = threading.Lock()
# Everyday code is full of sample JWTs, and of passwords for a database on the developer's machine.
_MOST_TOLD = 20
_SAMPLE_URI = re.compile(
    rb"[^@\s]{0,1000}@(localhost|127\.0\.0\.1|([\w.-]+\.)?example\.\w+|[\w${}-]+)(?![\w.-])"
)


class _Found(NamedTuple):
    kind: str
    start: int
    end: int


@cache
def _scanner() -> Any:
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def _scan(content: bytes) -> Iterator[_Found]:
    with _lock:
        findings = [finding.to_dict() for finding in _scanner().scan(content) if finding.visible]
    for finding in findings:
        place, kind = finding["location"], finding["rule_id"].rpartition(".")[2]
        found = _Found(kind, place["start_offset"], place["end_offset"])
        sample = kind.endswith(("-uri", "connection-string")) and _SAMPLE_URI.match(
            content, found.start
        )
        if kind != "jwt" and not sample:
            yield found


def added(repository: Quarantine, base: str, commit: str, known: Collection[str]) -> list[str]:
    """A line about each of the first secrets that the change adds. `known` are those that the maker
    holds."""
    return list(dict.fromkeys(islice(_added(repository, base, commit, known), _MOST_TOLD)))


def _added(repository: Quarantine, base: str, commit: str, known: Collection[str]) -> Iterator[str]:
    changed = repository.changes(base, commit)
    before = repository.contents([change.old for change in changed])
    existing: set[bytes] | None = None
    for change, content in zip(changed, repository.contents([c.new for c in changed]), strict=True):
        places = ((content.find(secret.encode()), len(secret)) for secret in known)
        own = [_Found("the runner's own key", at, at + size) for at, size in places if at >= 0]
        for kind, start, end in [*_scan(content), *own]:
            if existing is None:
                existing = {old[found.start : found.end] for old in before for found in _scan(old)}
            if (secret := content[start:end]) in existing or any(secret in old for old in before):
                existing.add(secret)
            else:
                line = content.count(b"\n", 0, start) + 1
                yield f"{readable(change.path)}:{line} holds what looks like a secret: {kind}."


def masked(content: bytes) -> bytes:
    """A secret that spans lines keeps its line breaks and each line's first character, which in a
    diff says what happened to that line."""
    parts, done = [], 0
    for _, start, end in sorted(_scan(content), key=lambda found: found.start):
        if start >= done:
            parts += [content[done:start], b"[secret]"]
        parts += re.findall(rb"\n[-+ ]?", content[max(start, done) : end])
        done = max(done, end)
    return b"".join([*parts, content[done:]])


def masked_text(text: str) -> str:
    """JSON can carry a lone surrogate, which cannot be stored, so that goes too."""
    return readable(masked(text.encode(errors="replace"))) if text else ""
