"""Free text and bulk, named by digest. Content is checked against its name whenever it is read."""

from collections.abc import Collection, Mapping
from typing import Any

from django.utils.encoding import force_bytes

from ledger import sql, trust
from sayso import canonical
from sayso.entries import Entry
from sayso.errors import BadInput, LedgerBroken
from sayso.sentences import REDACTED

FORMS: dict[str, dict[str, Any]] = {
    "action": {},
    "claims": {"summary": REDACTED},
    "brief": {"reasoning": REDACTED},
    "facts": {"note": REDACTED},
    "answer": {},
}
"""The blobs that are read as JSON, and what stands in for each once it is redacted."""


def put(contents: Mapping[str, bytes]) -> dict[str, str]:
    """Store each one that is new. Returns their digests under the same names."""
    digests = {name: canonical.digest(content) for name, content in contents.items()}
    if rows := {digests[name]: content for name, content in contents.items()}:
        redacted = "SELECT origin FROM ledger_entry WHERE origin IN ({}) AND type = 'blob.redacted'"
        for (gone,) in sql.among(redacted, map(origin, rows)):
            name = next(name for name, digest in digests.items() if origin(digest) == gone)
            raise BadInput(f"An admin has redacted this very {name}, so it cannot be stored again.")
        # The guards refuse even an INSERT … ON CONFLICT DO NOTHING of a row that exists.
        sql.run(
            "INSERT INTO ledger_blob (digest, content) SELECT column1, column2 "
            f"FROM (VALUES {', '.join(['(%s, %s)'] * len(rows))}) AS given "
            "WHERE NOT EXISTS (SELECT 1 FROM ledger_blob WHERE digest = column1)",
            *(value for row in rows.items() for value in row),
        )
    return digests


def get(digest: str) -> bytes:
    return get_many([digest])[digest]


def get_many(digests: Collection[str]) -> dict[str, bytes]:
    """A redacted one is given as a stand-in of the same form."""
    found = stored(digests)
    gone = redactions({*digests} - found.keys())
    return found | {digest: _stand_in(entry) for digest, entry in gone.items()}


def stored(digests: Collection[str]) -> dict[str, bytes]:
    """Those of them that are there."""
    statement = "SELECT digest, content FROM ledger_blob WHERE digest IN ({})"
    found = {digest: force_bytes(content) for digest, content in sql.among(statement, digests)}
    for digest, content in found.items():
        if canonical.digest(content) != digest:
            raise LedgerBroken(f"Blob {digest} was altered: its content has another digest.")
    return found


def origin(digest: str) -> str:
    """That of the entry which redacts it."""
    return f"blob:{digest}"


def redactions(missing: Collection[str]) -> dict[str, Entry]:
    """The signed entry that accounts for each of these being absent."""
    found = {}
    for digest in missing:
        where = "origin = %s AND type = 'blob.redacted' ORDER BY idx DESC LIMIT 1"
        rows = sql.rows(f"SELECT leaf, idx FROM ledger_entry WHERE {where}", origin(digest))
        entry = rows and trust.decode(force_bytes(rows[0][0]), rows[0][1])
        if not entry or (entry.type, entry.data.get("blob")) != ("blob.redacted", digest):
            raise LedgerBroken(f"Blob {digest} is missing.")
        found[digest] = entry
    return found


def _stand_in(redaction: Entry) -> bytes:
    form = FORMS.get(redaction.data["name"])
    if redaction.data["name"] == "action":
        form = {"kind": redaction.data["kind"], "target": REDACTED, "params": {}}
    return REDACTED.encode() if form is None else canonical.dumps(form)
