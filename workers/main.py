"""`sayso worker`: the Celery worker and the sweep. Any signal ends it at once, which is safe."""

import os
import signal
import sys
import threading
from argparse import SUPPRESS, ArgumentParser

import django

from sayso.errors import SaysoError

_SPARE_THREADS = 4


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
    _work()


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


def _work() -> None:
    from django.conf import settings

    from workers import broker, sweep

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    broker.prepare()
    threading.Thread(target=sweep.forever, name="sweep", daemon=True).start()
    broker.app.WorkController(
        pool_cls="threads",
        concurrency=settings.SAYSO_CONCURRENCY + _SPARE_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
