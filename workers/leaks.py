"""Finds secrets in the lines that a diff adds. It is offline, and tries none of them."""

import threading
from collections.abc import Collection
from functools import cache
from typing import Any

from sayso.text import readable

_lock = threading.Lock()


@cache
def _scanner() -> Any:
    from kingfisher_sdk import Scanner

    return Scanner()


def find(diff: bytes, known: Collection[str] = ()) -> list[str]:
    """A line about each, without the secret itself. `known` are those that the maker holds."""
    added: dict[str, list[bytes]] = {}
    for row in diff.split(b"\n"):
        if row.startswith(b"diff --git "):
            lines = added[readable(row.rpartition(b" b/")[2] or row)] = []
        elif row.startswith(b"+"):
            lines.append(row[1:])
    found: dict[str, None] = {}
    for name, lines in added.items():
        text = b"\n".join(lines)
        with _lock:
            kinds = [
                f.to_dict()["rule_id"].rpartition(".")[2]
                for f in _scanner().scan(text)
                if f.visible
            ]
        kinds += ["the runner's own key" for secret in known if secret.encode() in text]
        found |= dict.fromkeys(f"{name} holds what looks like a secret: {kind}." for kind in kinds)
    return list(found)
