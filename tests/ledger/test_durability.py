"""What killing a process cannot show, or shows only by luck."""

import pytest
from celery.signals import worker_init
from django.db import Error, connection
from django.db.backends.signals import connection_created

from ledger import log, sql, stalls
from tests.support import services
from workers import tasks


def test_a_commit_waits_for_the_disk(site):
    """Without this a decision would survive SIGKILL, but not the loss of power."""
    asked, full = ("SHOW synchronous_commit", "on") if site.postgres else ("PRAGMA synchronous", 2)
    assert sql.rows(asked) == [(full,)]


@pytest.mark.postgres
def test_a_worker_that_freezes_with_the_write_lock_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(stalls, "SECONDS", 1)
    monkeypatch.setattr(connection_created, "receivers", [])
    worker_init.send(None)
    connection.close()
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    with tasks.own_connection(), pytest.raises(Error), log.writing():
        services.eventually(lambda: site.sql(locks) == [(0,)], 20)
