"""A worker has no port to probe, so it keeps a file in its home fresh while it is able to work."""

import logging
import threading
import time

from django.db import connection

from ledger import home, log
from workers import bubblewrap

logger = logging.getLogger(__name__)
_FILE = "ready"
_SECONDS = 15


def start(*_: object) -> None:
    threading.Thread(target=_beat, name="heartbeat", daemon=True).start()


def _beat() -> None:
    told = None
    while True:
        if (trouble := beat()) != told:
            if trouble:
                logger.error("The worker is not ready. %s", trouble)
            else:
                logger.info("The worker is ready.")
        told = trouble
        time.sleep(_SECONDS)


def beat() -> str:
    """Returns what is wrong, if anything is."""
    try:
        bubblewrap.system()
        log.size()
        home.path(_FILE).touch()
    except Exception as error:
        return str(error)
    finally:
        connection.close()
    return ""
