"""Free text and bulk, named by digest. Content is checked against its name whenever it is read."""

from collections.abc import Collection, Mapping

from django.utils.encoding import force_bytes

from ledger import sql
from sayso import canonical
from sayso.errors import LedgerBroken


def put(contents: Mapping[str, bytes]) -> dict[str, str]:
    """Store each one that is new. Returns their digests under the same names."""
    digests = {name: canonical.digest(content) for name, content in contents.items()}
    if rows := {digests[name]: content for name, content in contents.items()}:
        # The guards refuse even an INSERT … ON CONFLICT DO NOTHING of a row that exists.
        sql.rows(
            "INSERT INTO ledger_blob (digest, content) SELECT column1, column2 "
            f"FROM (VALUES {', '.join(['(%s, %s)'] * len(rows))}) AS given "
            "WHERE NOT EXISTS (SELECT 1 FROM ledger_blob WHERE digest = column1)",
            *(value for row in rows.items() for value in row),
        )
    return digests


def get(digest: str) -> bytes:
    return get_many([digest])[digest]


def get_many(digests: Collection[str]) -> dict[str, bytes]:
    rows = (
        sql.rows(
            f"SELECT digest, content FROM ledger_blob WHERE digest IN ({sql.places(digests)})",
            *digests,
        )
        if digests
        else []
    )
    found = {digest: force_bytes(content) for digest, content in rows}
    for digest in digests:
        if digest not in found:
            raise LedgerBroken(f"Blob {digest} is missing.")
        if canonical.digest(found[digest]) != digest:
            raise LedgerBroken(f"Blob {digest} was altered: its content has another digest.")
    return found
