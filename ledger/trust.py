"""What the database is checked against: the pinned public key, and any standing alarm."""

from functools import lru_cache

from django.conf import settings

from ledger import home
from ledger.models import Alarm
from sayso.errors import LedgerBroken, SaysoError
from sayso.notes import Verifier
from sayso.text import visible

PUBLIC_KEY = "ledger.pub"
CHECKPOINT = "checkpoint"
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
    """Why the ledger failed to verify, until it verifies again."""
    return Alarm.objects.values_list("message", flat=True).first()


def raise_alarm(error: LedgerBroken) -> None:
    """The first cause is kept, since later ones tend to follow from it."""
    Alarm.objects.get_or_create(pk=1, defaults={"message": visible(str(error))})


def clear_alarm() -> None:
    Alarm.objects.all().delete()


def require_sound() -> None:
    if message := alarm():
        raise LedgerBroken(f"The ledger does not verify. {message}")
