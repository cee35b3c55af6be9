"""Reads one proof, as a person words it, into checks."""

import re
from typing import Any

_BOX = r"(?:\[[ xX]?\]|[☐☑☒✓✅])"
_BULLET = rf"(?:[-*+•◦▪–—]|\(?\d{{1,3}}[.)]|\(?[a-z]\)|{_BOX})\s+|[-*+](?=`)"
ITEM = re.compile(rf"\s*(?:{_BULLET})(?:{_BOX}\s+)?(.*)")
_QUOTED = r"`[^`]+`|\"[^\"]+\"|“[^”]+”"
_RUN = re.compile(
    r"[*_]*(?:run(?:ning)?\s+)?(`{1,3})((?:(?!\1).)+)\1[*_]*\s+(?:should\s+|must\s+)?exits?\s+"
    r"(?:with\s+)?(?:(?:exit\s+)?(?:code|status)\s+)?(?:`0`|0\b|zero\b)",
    re.IGNORECASE,
)
_FILE = re.compile(
    rf"[*_]*`([^`]+)`[*_]*\s+contains\s+((?:{_QUOTED})(?:(?:,?\s+and\s+|,\s*)(?:{_QUOTED}))*)",
    re.IGNORECASE,
)


def is_mechanical(text: str) -> bool:
    """Whether it starts as a `run` or a `file` check does."""
    return bool(_RUN.match(text) or _FILE.match(text))


def read_proof(text: str) -> list[dict[str, Any]]:
    """Words after a `run` or `file` check make a judged check as well, so that the command still
    runs and nothing that was asked is lost."""
    check: dict[str, Any]
    if found := _RUN.match(text):
        check = {"run": found[2].strip()}
    elif found := _FILE.match(text):
        check = {"file": found[1], "contains": [q[1:-1] for q in re.findall(_QUOTED, found[2])]}
    else:
        return [{"judge": text}]
    return [check, {"judge": text}] if text[found.end() :].strip(" .,;*_") else [check]


def read_proofs(text: str) -> list[dict[str, Any]]:
    """Proofs typed one to a line, with or without bullets."""
    rows = (item[1] if (item := ITEM.fullmatch(row)) else row.strip() for row in text.splitlines())
    return [check for row in rows if row for check in read_proof(row)]
