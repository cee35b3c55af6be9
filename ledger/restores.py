"""Brings a backup back. What happened after it is lost, so no authority in it stands."""

from collections.abc import Callable

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import F
from django.utils import timezone

from ledger import (
    audit,
    grant_changes,
    grants,
    halts,
    home,
    log,
    people,
    signing,
    startup,
    trust,
)
from ledger.backups import Backup
from ledger.models import Entry, User
from ledger.signing import OPERATOR
from sayso.errors import SaysoError

FILES = (signing.KEY, trust.PUBLIC_KEY, trust.CHECKPOINT)


def restore(backup: Backup, *checks: Callable[[], None]) -> None:
    with home.locked("migrate"), home.locked("serve", busy="Stop the server first."):
        startup.connect()
        _require_empty()
        executor, wanted = MigrationExecutor(connection), backup.manifest.migrations
        if not {*wanted} <= executor.loader.disk_migrations.keys():
            raise SaysoError("The backup was made by a newer Sayso. Upgrade this one.")
        home.write(home.path(startup.RESTORING), "")
        latest = list(dict(sorted(wanted)).items())
        executor.migrate(latest)
        with log.writing():
            backup.load(executor.loader.project_state(latest).apps)
        call_command("migrate", verbosity=0)
        for name in (signing.KEY, trust.PUBLIC_KEY):
            home.write(home.path(name), backup.read(name).decode())
        home.write(home.path(trust.CHECKPOINT), backup.checkpoint.note)
        _void_authority(backup)
        home.path(startup.RESTORING).unlink()
        audit.verify(*checks)


def _require_empty() -> None:
    has_rows = Entry._meta.db_table in connection.introspection.table_names() and log.size()
    if has_rows or any(home.read(name) for name in FILES):
        raise SaysoError(
            f"{home.path()} or its database has data, and a restore never overwrites any. "
            "Use a new SAYSO_HOME, and an empty database."
        )


def _void_authority(backup: Backup) -> None:
    with log.writing():
        head = {"size": backup.checkpoint.size, "root": backup.checkpoint.root.hex()}
        log.append("ledger.restored", OPERATOR, data=head)
        halts.stop_for_review(actor=OPERATOR)
        for grant in grants.active(timezone.now()):
            grant_changes.end(grant, actor=OPERATOR)
        User.objects.update(sign_ins=F("sign_ins") + 1)
        people.sign_roster(actor=OPERATOR)
