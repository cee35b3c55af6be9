"""The ledger's private key. Only the web process and operator commands may import this."""

import secrets
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from ledger import home, log, trust
from ledger.models import Entry
from sayso import keyring
from sayso.errors import SaysoError
from sayso.merkle import Subtree
from sayso.notes import Signer, Verifier

OPERATOR = "operator"
ROTATING = "rotating"
"""The lock that keeps the key as it is, for as long as a backup takes."""
KEY = "ledger.key"
"""One key to a line. It has two only while one is taking over from the other."""


def signer(verifier: Verifier) -> Signer:
    """The private half of that key."""
    return _load(settings.SAYSO_HOME, str(verifier))


@lru_cache(maxsize=1)
def _load(_home: Path, verifier: str) -> Signer:
    for held in _held():
        if str(held.verifier) == verifier:
            return held
    raise SaysoError(f"The ledger's key is not the one in {home.path(KEY)}.")


def _held() -> list[Signer]:
    text = home.read(KEY)
    if text is None:
        raise SaysoError(
            f"The database holds a ledger, but its key is not in {home.path(KEY)}. "
            "Set SAYSO_HOME to the home that belongs to this database."
        )
    try:
        return [Signer.parse(line) for line in text.split() or [""]]
    except ValueError:
        raise SaysoError(f"{home.path(KEY)} is damaged. Restore it from a backup.") from None


def start_log() -> bool:
    """Give an empty ledger its key and its first entry; check that any other is this key's.
    Returns whether it was empty."""
    with log.writing():
        empty = not Entry.objects.exists()
        if empty and home.read(trust.CHECKPOINT):
            raise SaysoError(
                f"The database is empty, but {home.path()} belongs to a ledger with entries. "
                "Restore its database, or use a new SAYSO_HOME."
            )
        if empty and home.read(KEY) is None:
            home.write(home.path(KEY), Signer.generate(_new_name()).export())
        first = str(_held()[0].verifier)
        home.read_or_create(trust.PUBLIC_KEY, lambda: first)
        if empty:
            log.append("log.created", OPERATOR, data={"key": first})
    log.check_key()
    signer(trust.fresh_keys().current)
    return empty


def rotate(*, actor: str) -> Verifier:
    """The new key is on the disk before the entry names it, and the old is gone after."""
    trust.require_sound()
    with home.locked(ROTATING), home.locked(KEY):
        with log.writing():
            old, index = signer(trust.fresh_keys().current), log.size()
            new = Signer.generate(old.verifier.name)
            home.write(home.path(KEY), f"{old.export()}\n{new.export()}")
            [prev] = log.read_hashes([Subtree(0, index - 1)])
            accepted = new.sign(keyring.acceptance(old.verifier, index, prev.hex()))
            data = {"old": str(old.verifier), "key": str(new.verifier), "accepted": accepted}
            log.append("key.rotated", actor, data=data)
        home.write(home.path(KEY), new.export())
    return new.verifier


def _new_name() -> str:
    return f"sayso/{secrets.token_hex(8)}"
