"""The ledger's private key. Only the web process and operator commands may import this."""

import secrets
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from ledger import home, log, trust
from ledger.models import Entry
from sayso.errors import SaysoError
from sayso.notes import Signer

OPERATOR = "operator"
_KEY = "ledger.key"


def signer() -> Signer:
    return _load(settings.SAYSO_HOME)


@lru_cache(maxsize=1)
def _load(_home: Path) -> Signer:
    text = home.read(_KEY)
    if text is None:
        raise SaysoError(
            f"The database holds a ledger, but its key is not in {home.path(_KEY)}. "
            "Set SAYSO_HOME to the home that belongs to this database."
        )
    try:
        return Signer.parse(text)
    except ValueError:
        raise SaysoError(f"{home.path(_KEY)} is damaged. Restore it from a backup.") from None


def start_log() -> None:
    """Give an empty ledger its key and its first entry; check that any other is this key's."""
    with log.writing():
        if not Entry.objects.exists():
            if home.read(trust.CHECKPOINT):
                raise SaysoError(
                    f"The database is empty, but {home.path()} belongs to a ledger with entries. "
                    "Restore its database, or use a new SAYSO_HOME."
                )
            home.read_or_create(_KEY, lambda: Signer.generate(_new_name()).export())
            log.append("log.created", OPERATOR, data={"key": str(signer().verifier)})
    home.read_or_create(trust.PUBLIC_KEY, lambda: str(signer().verifier))
    if str(signer().verifier) != str(trust.verifier()):
        raise SaysoError(f"The pinned public key is not the public half of {home.path(_KEY)}.")
    log.check_key()


def _new_name() -> str:
    return f"sayso/{secrets.token_hex(8)}"
