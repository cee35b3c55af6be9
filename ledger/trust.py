"""What the database is checked against: the pinned public key, and any standing alarm."""

from functools import lru_cache

from django.conf import settings

from ledger import home
from sayso.errors import LedgerBroken, SaysoError
from sayso.notes import Verifier

PUBLIC_KEY = "ledger.pub"
CHECKPOINT = "checkpoint"
_ALARM = "ledger.broken"
_parse = lru_cache(maxsize=1)(Verifier.parse)


def verifier() -> Verifier:
    text = settings.SAYSO_VERIFIER_KEY or home.read(PUBLIC_KEY)
    if not text:
        raise SaysoError(
            "The ledger's public key is not pinned here. "
            "Set SAYSO_VERIFIER_KEY to what `sayso ledger key` prints on the server."
        )
    return _parse(text)


def alarm() -> str | None:
    """Why the ledger last failed to verify, until it verifies again."""
    return home.read(_ALARM)


def set_alarm(message: str | None) -> None:
    if message is None:
        home.path(_ALARM).unlink(missing_ok=True)
    else:
        home.write(home.path(_ALARM), message)


def require_sound() -> None:
    if message := alarm():
        raise LedgerBroken(f"The ledger does not verify. {message}")
