"""A backup is one zip file: the keys, and every table as JSON Lines, from one moment. It is the
same for SQLite and PostgreSQL."""

import hashlib
import json
import os
import tempfile
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as DamagedStream

from django.apps import apps
from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import connection, models
from django.db.migrations.recorder import MigrationRecorder

from ledger import audit, checkpoints, exports, home, signing, sql, trust
from sayso import canonical, verification
from sayso.errors import BadInput, LedgerBroken
from sayso.exports import Blob, Header, Leaf
from sayso.keyring import Keyring
from sayso.notes import Verifier

_MANIFEST, _SEAL = "manifest.json", "seal"
_CONTEXT = b"sayso backup\n"
# Sign-ins and unsent notices must not come back, and Django fills its own tables as it migrates.
_LEFT_OUT = (
    "django_",
    "auth_",
    "ledger_link",
    "ledger_alarm",
    "ledger_cursor",
    "ledger_word",
    "console_delivery",
    "console_remembered",
)
_BATCH = 200


class Manifest(Header):
    migrations: list[tuple[str, str]]
    files: dict[str, str]
    """Each one's digest."""


def _kept(registry: Apps) -> list[type[models.Model]]:
    found = registry.get_models(include_auto_created=True)
    return [m for m in found if not m._meta.db_table.startswith(_LEFT_OUT)]


def _plain(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else b64encode(bytes(value)).decode()  # type: ignore[call-overload]


@contextmanager
def _snapshot() -> Iterator[None]:
    """Django's own transaction would hold up every writer on SQLite."""
    postgres = connection.vendor == "postgresql"
    sql.run("BEGIN" + " ISOLATION LEVEL REPEATABLE READ READ ONLY" * postgres)
    try:
        yield
    finally:
        sql.run("ROLLBACK")


def _lines(model: type[models.Model]) -> Iterator[bytes]:
    rows = model._base_manager.order_by("pk").values(*(f.attname for f in model._meta.fields))
    key, batch = model._meta.pk.attname, list(rows[:_BATCH])
    while batch:
        yield from (json.dumps(row, default=_plain).encode() + b"\n" for row in batch)
        batch = list(rows.filter(pk__gt=batch[-1][key])[:_BATCH])


def write(file: Path, *checks: Callable[[], None]) -> int:
    """Returns how many entries it holds. The file appears whole and sound, or not at all."""
    if file.exists():
        raise BadInput(f"{file} exists already. Choose another name.")
    trust.require_sound()
    audit.verify(*checks)
    with (
        home.locked(signing.ROTATING),
        tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.") as draft,
    ):
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            size = _fill(archive)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, file)
    return size


def _fill(archive: ZipFile) -> int:
    digests = {}

    def add(name: str, lines: Iterator[bytes]) -> None:
        digest = hashlib.sha256()
        with archive.open(name, "w", force_zip64=True) as member:
            for line in lines:
                member.write(line)
                digest.update(line)
        digests[name] = digest.hexdigest()

    before, _ = exports.head()
    for name in (signing.KEY, trust.PUBLIC_KEY):
        add(name, iter([home.path(name).read_bytes()]))
    with _snapshot():
        checkpoint = checkpoints.extend(before)
        for model in _kept(apps):
            add(f"{model._meta.db_table}.jsonl", _lines(model))
        applied = sorted(MigrationRecorder(connection).applied_migrations())
    keys = trust.keys()
    manifest = Manifest(
        format=1,
        checkpoint=checkpoint.note,
        rotations=keys.rotations,
        migrations=applied,
        files=digests,
    )
    archive.writestr(_MANIFEST, text := canonical.dumps(manifest.model_dump(mode="json")))
    archive.writestr(_SEAL, signing.signer(keys.current).sign(_CONTEXT + text))
    return checkpoint.size


class Backup:
    """Making one verifies the whole file, and touches nothing else."""

    def __init__(self, file: Path, pinned: Verifier | None) -> None:
        try:
            self._archive = ZipFile(file)
            self.manifest = Manifest.model_validate_json(text := self.read(_MANIFEST))
            keys = Keyring(
                pinned or Verifier.parse(self.read(trust.PUBLIC_KEY).decode()),
                self.manifest.rotations,
            )
            if not keys.current.signed(_CONTEXT + text, self.read(_SEAL).decode()):
                raise LedgerBroken(f"{file} is not sealed by the ledger's key.")
            for name, digest in self.manifest.files.items():
                with self._archive.open(name) as member:
                    if hashlib.file_digest(member, "sha256").hexdigest() != digest:  # type: ignore[call-overload]
                        raise LedgerBroken(f"{name} in {file} was altered.")
            leaves = (Leaf(**row) for row in self._rows("ledger_entry"))
            blobs = (Blob(blob=r["digest"], base64=r["content"]) for r in self._rows("ledger_blob"))
            verified = verification.check_export(self.manifest, leaves, blobs, keys)
            self.checkpoint = verified.checkpoint
        except (BadZipFile, DamagedStream, EOFError, KeyError, ValueError):
            raise BadInput(f"{file} is damaged, or is not a Sayso backup of format 1.") from None

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def _rows(self, table: str) -> Iterator[dict[str, Any]]:
        if f"{table}.jsonl" in self.manifest.files:
            with self._archive.open(f"{table}.jsonl") as member:
                yield from map(json.loads, member)

    def load(self, registry: Apps) -> None:
        """Into empty tables, which `registry` describes as they were when it was made."""
        for model in _kept(registry):
            fields = {field.attname: field for field in model._meta.fields}
            rows = self._rows(model._meta.db_table)
            while batch := list(islice(rows, _BATCH)):
                values = ({k: fields[k].to_python(v) for k, v in row.items()} for row in batch)
                model._base_manager.bulk_create(model(**row) for row in values)
        for statement in connection.ops.sequence_reset_sql(no_style(), _kept(registry)):
            sql.run(statement)
