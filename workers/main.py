"""`sayso worker`: the Celery worker and the sweep. Killing it is safe; SIGTERM and SIGINT also
spare the attempts that it has in hand."""

import logging
import os
import signal
import sys
import threading
import time
from argparse import SUPPRESS, ArgumentParser

import django

from sayso.errors import SaysoError
from workers import leaving

logger = logging.getLogger(__name__)
_SPARE_THREADS = 4
# For a push or a command that has been redeemed, and so cannot be given back.
_LAST_SECONDS = 25


def main(name: str, arguments: list[str]) -> None:
    parser = ArgumentParser(prog=f"sayso {name}", description="Run a worker by itself.")
    parser.add_argument("--child", action="store_true", help=SUPPRESS)
    child = parser.parse_args(arguments).child
    os.environ["DJANGO_SETTINGS_MODULE"] = "workers.settings"
    django.setup()
    if child:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    else:
        _check_set_up()
    _work(alone=not child)


def _exit_with_parent() -> None:
    """`sayso serve` holds the other end of stdin, and however it dies, that closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _check_set_up() -> None:
    from django.conf import settings
    from django.db import connection

    from ledger import guards, log, roles, startup

    startup.connect()
    if startup.needs_migrating():
        raise SaysoError("The database is not up to date. Run `sayso migrate` first.")
    if connection.vendor == "postgresql" and roles.may_record_decisions():
        raise SaysoError(
            "This database role can record decisions, which a worker must not. "
            f"Connect as {settings.SAYSO_WORKER_ROLE} in DATABASE_URL."
        )
    guards.check()
    log.check_key()
    connection.close()


def _work(*, alone: bool) -> None:
    from celery.worker import state
    from django.conf import settings

    from workers import broker, heartbeat, logs, sweep

    def stop(number: int, _: object) -> None:
        """Ctrl-C gives the jobs back now, and a second one waits for nothing."""
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        leaving.begin(settings.SAYSO_DRAIN_SECONDS * (number == signal.SIGTERM))
        # Its share of the messages goes to the other workers.
        state.should_stop = 0  # type: ignore[assignment]
        told.set()

    def leave() -> None:
        told.wait()
        logger.info("Stopping, once the jobs in hand are done or given back.")
        while state.active_requests and not leaving.overdue(by=_LAST_SECONDS):
            time.sleep(0.05)
        os._exit(0)

    logs.capture()
    told = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    broker.prepare()
    threading.Thread(target=sweep.forever, name="sweep", daemon=True).start()
    threading.Thread(target=leave, name="leave", daemon=True).start()
    broker.app.WorkController(
        pool_cls="threads",
        concurrency=settings.SAYSO_CONCURRENCY + _SPARE_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        ready_callback=heartbeat.start if alone else None,
    ).start()
