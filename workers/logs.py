"""The two forms of a log line. Both take out secrets, whichever library wrote the message."""

import logging
import os
import re
import threading
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from pythonjsonlogger.json import JsonFormatter

from sayso.entries import Entry

logger = logging.getLogger(__name__)
_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"(?<!VERIFIER_)KEY$|(TOKEN|SECRET|PASSWORD)$")
# A shorter value would be taken out of ordinary words, and so give itself away.
_SHORTEST = 8
_SHAPES = re.compile(
    r"""(?<=://)[^/\s]+(?=@)  # an address's user and password
    | (?<=/enter/)[\w-]+      # a one-time link
    | \bsayso_[\w-]{43}       # an agent's token
    | (?<=Bearer\ )[\w.~+/=-]+""",
    re.VERBOSE,
)


def scrubbed(text: str) -> str:
    addresses = (settings.REDIS_URL, os.environ.get("SAYSO_EMAIL_URL", ""))
    secrets = [
        *(value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)),
        *(unquote(urlsplit(address).password or "") for address in addresses),
        str(settings.DATABASES["default"].get("PASSWORD", "")),
    ]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, _HIDDEN)
    return _SHAPES.sub(_HIDDEN, text)


class Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return scrubbed(super().format(record))


class Json(JsonFormatter):
    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        """Of a record's extras it takes only `facts`, for libraries attach whole requests."""
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "exception": message_dict.get("exc_info"),
            **getattr(record, "facts", {}),
        }
        for name, value in fields.items():
            if value is not None:
                log_data[name] = scrubbed(value) if isinstance(value, str) else value


def capture() -> None:
    """Python prints warnings, and what ends a thread, past the formatters unless it is told to."""
    logging.captureWarnings(True)
    threading.excepthook = lambda end: logger.error("A thread failed.", exc_info=end.exc_value)


def on_commit(entries: list[Entry], **_: Any) -> None:
    """A line for each entry, with none of its text."""
    for entry in entries if logger.isEnabledFor(logging.INFO) else ():
        facts = {
            "entry": entry.index,
            **entry.model_dump(include={"type", "actor", "gate", "origin"}),
        }
        logger.info(
            "Entry %s: %s by %s", entry.index, entry.type, entry.actor, extra={"facts": facts}
        )
