"""What the database is checked against: the pinned public key, and any standing alarm."""

from functools import lru_cache
from pathlib import Path

from django.conf import settings

from ledger import home, sql
from ledger.models import Alarm
from sayso.errors import LedgerBroken, SaysoError
from sayso.notes import Verifier
from sayso.text import visible

PUBLIC_KEY = "ledger.pub"
CHECKPOINT = "checkpoint"


def verifier() -> Verifier:
    return _pinned(settings.SAYSO_VERIFIER_KEY, settings.SAYSO_HOME)


@lru_cache(maxsize=1)
def _pinned(given: str, _home: Path) -> Verifier:
    if text := given or home.read(PUBLIC_KEY):
        return Verifier.parse(text)
    raise SaysoError(
        "The ledger's public key is not pinned here. "
        "Set SAYSO_VERIFIER_KEY to what `sayso ledger key` prints on the server."
    )


def alarm() -> str | None:
    """Why the ledger failed to verify, until it verifies again."""
    return next((str(row[0]) for row in sql.rows("SELECT message FROM ledger_alarm")), None)


def raise_alarm(error: LedgerBroken) -> None:
    """The first cause is kept, since later ones tend to follow from it."""
    Alarm.objects.get_or_create(pk=1, defaults={"message": visible(str(error))})


def clear_alarm() -> None:
    Alarm.objects.all().delete()


def require_sound() -> None:
    if message := alarm():
        raise LedgerBroken(f"The ledger does not verify. {message}")
