"""Finds secrets, to keep them out of commits and of the ledger. It is offline, and tries none."""

import re
import threading
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple

from sayso.text import readable
from workers.quarantine import Quarantine

_lock = threading.Lock()
# Everyday code is full of sample JWTs, and of passwords for a database on the developer's machine.
_SAMPLE_URI = re.compile(
    rb"[^@\s]*@(localhost|127\.0\.0\.1|([\w.-]+\.)?example\.\w+|[\w${}-]+)(?![\w.-])"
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
    """A line about each secret that the change adds. `known` are those that the maker holds."""
    changed = repository.changes(base, commit)
    before = repository.contents([change.old for change in changed])
    lines: dict[str, None] = {}
    for change, content in zip(changed, repository.contents([c.new for c in changed]), strict=True):
        places = ((content.find(secret.encode()), len(secret)) for secret in known)
        own = [_Found("the runner's own key", at, at + size) for at, size in places if at >= 0]
        for kind, start, end in [*_scan(content), *own]:
            if not any(content[start:end] in old for old in before):
                line = content.count(b"\n", 0, start) + 1
                lines[f"{readable(change.path)}:{line} holds what looks like a secret: {kind}."] = (
                    None
                )
    return list(lines)


def masked(content: bytes) -> bytes:
    """A secret that spans lines keeps its line breaks and each line's first character, which in a
    diff says what happened to that line."""
    for _, start, end in sorted(_scan(content), key=lambda found: -found.start):
        breaks = b"".join(re.findall(rb"\n[-+ ]?", content[start:end]))
        content = content[:start] + b"[secret]" + breaks + content[end:]
    return content


def masked_text(text: str) -> str:
    """JSON can carry a lone surrogate, which cannot be stored, so that goes too."""
    return readable(masked(text.encode(errors="replace"))) if text else ""
