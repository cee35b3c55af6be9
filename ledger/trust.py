"""What the database is checked against: the pinned public key, and any standing alarm."""

from functools import lru_cache
from pathlib import Path

from django.conf import settings

from ledger import home, sql
from ledger.models import Alarm
from sayso.entries import Entry
from sayso.errors import LedgerBroken, SaysoError
from sayso.keyring import Keyring
from sayso.notes import Verifier
from sayso.text import visible

PUBLIC_KEY = "ledger.pub"
CHECKPOINT = "checkpoint"
ROTATIONS = "(SELECT count(*) FROM ledger_entry WHERE type = 'key.rotated')"
"""For a statement that is being run anyway to select, and hand to `keys`."""
_known: dict[tuple[str, Path], Keyring] = {}


def keys(rotations: int | None = None) -> Keyring:
    """The keys as this process last read them, unless there are now another number of rotations."""
    place = settings.SAYSO_VERIFIER_KEY, settings.SAYSO_HOME
    ring = _known.get(place)
    if ring is None or rotations not in (None, len(ring.rotations)):
        leaves = sql.rows("SELECT leaf FROM ledger_entry WHERE type = 'key.rotated' ORDER BY idx")
        ring = _known[place] = Keyring(_pinned(*place), [leaf for (leaf,) in leaves])
    return ring


def fresh_keys() -> Keyring:
    return keys(sql.rows(f"SELECT {ROTATIONS}")[0][0])


def decode(leaf: bytes, index: int) -> Entry:
    try:
        return keys().decode(leaf, index)
    except LedgerBroken:
        # Another process may have changed the key.
        return fresh_keys().decode(leaf, index)


@lru_cache(maxsize=1)
def _pinned(given: str, _home: Path) -> Verifier:
    if text := given or home.read(PUBLIC_KEY):
        return Verifier.parse(text)
    raise SaysoError(
        "The ledger's public key is not pinned here. "
        "Set SAYSO_VERIFIER_KEY to what `sayso ledger key` prints on the server."
    )


def alarm() -> str | None:
    """Why the ledger failed to verify, until an admin has dealt with it."""
    return next((str(row[0]) for row in sql.rows("SELECT message FROM ledger_alarm")), None)


def raise_alarm(error: LedgerBroken) -> None:
    """The first cause is kept, since later ones tend to follow from it."""
    Alarm.objects.get_or_create(pk=1, defaults={"message": visible(str(error))})


def require_sound() -> None:
    """Also brings the keys up to date, so that nothing is authorised on a retired one's word."""
    [(message, rotations)] = sql.rows(
        f"SELECT (SELECT max(message) FROM ledger_alarm), {ROTATIONS}"
    )
    if message:
        raise LedgerBroken(f"The ledger does not verify. {message}")
    keys(rotations)
