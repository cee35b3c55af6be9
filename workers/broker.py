"""The Celery app. A message is only a nudge: losing or repeating one changes nothing."""

import sqlite3
from contextlib import closing

from celery import Celery
from django.conf import settings

from ledger import home

_FILE = "broker.db"

app = Celery("sayso", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or f"sqla+sqlite:///{home.path(_FILE)}",
    broker_connection_max_retries=None,
    task_default_queue="sayso",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
if not settings.REDIS_URL:
    from kombu.transport.sqlalchemy import Transport

    Transport.polling_interval = 0.2


def send(task: str, *arguments: str | int) -> None:
    app.send_task(task, arguments)


def prepare() -> None:
    """Create the embedded broker's tables once, before two processes can race to."""
    if not settings.REDIS_URL:
        with home.locked(_FILE), app.connection_for_write() as connection:
            connection.default_channel.queue_declare("sayso")  # type: ignore[attr-defined]


def prune() -> None:
    """The embedded transport keeps delivered messages for ever."""
    if not settings.REDIS_URL:
        with closing(sqlite3.connect(home.path(_FILE))) as database, database:
            database.execute("DELETE FROM kombu_message WHERE NOT visible")
