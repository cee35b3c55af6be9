"""One ledger record: its fields, its exact bytes and its signature."""

import json
from collections import OrderedDict
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, NonNegativeInt

from sayso import canonical
from sayso.errors import LedgerBroken
from sayso.merkle import leaf_hash
from sayso.notes import Signer, Verifier

# These carry authority, so one without the server's signature is a forgery.
SIGNED_TYPES = frozenset(
    {
        *("log.created", "policy.set", "roster.set", "passkey.added", "passkey.removed"),
        *("key.rotated", "alarm.cleared", "ledger.restored", "blob.redacted"),
        *("user.added", "user.changed", "user.reset", "user.joined", "user.secured"),
        *("team.added", "team.removed", "channel.added", "channel.removed"),
        *("agent.added", "agent.changed", "token.issued", "token.revoked"),
        *("project.added", "project.changed", "run.stopped", "agents.stopped", "agents.resumed"),
        *("grant.given", "grant.revoked", "schedule.set"),
        *("gate.decided", "gate.revoked", "gate.amended"),
        *("gate.assigned", "gate.commented", "gate.noted"),
    }
)
# A checkpoint's first line is the key's name, which has no spaces, so this cannot be one.
_CONTEXT = b"sayso entry\n"


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    index: NonNegativeInt
    prev: str
    """The previous entry's leaf hash, in hex. It lets a verifier name the entry that changed."""
    time: AwareDatetime
    type: str
    actor: str
    gate: str | None = None
    origin: str | None = None
    data: dict[str, Any] = {}
    blobs: dict[str, str] = {}
    signature: str | None = None
    hash: str
    """Its own leaf hash, in hex. It is worked out, and is not one of the leaf's fields."""


_REMEMBERED = 2048
_sound: OrderedDict[tuple[bytes, int, str], Entry] = OrderedDict()


def must_be_signed(type: str, actor: str) -> bool:
    """A worker has no key, so it speaks only for a run, its maker, or Sayso's housekeeping."""
    ours = actor == "sayso" or actor.startswith(("run:", "maker:", "finding:", "scan:"))
    return type in SIGNED_TYPES or not ours


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def encode(fields: dict[str, Any], signer: Signer | None) -> tuple[Entry, bytes]:
    """An entry and its leaf. Fields that are None or an empty mapping are left out."""
    fields = {"format": 1} | {k: v for k, v in fields.items() if v is not None and v != {}}
    if signer:
        fields["signature"] = signer.sign(_CONTEXT + canonical.dumps(fields))
    leaf = canonical.dumps(fields)
    entry = Entry(**json.loads(leaf), hash=leaf_hash(leaf).hex())
    return _remember(leaf, signer.verifier, entry) if signer else entry, leaf


def decode(leaf: bytes, index: int, verifier: Verifier) -> Entry:
    """Read the leaf found at `index`, and check its form, its place and its signature."""
    known = _sound.get((leaf, index, str(verifier)))
    return known or _remember(leaf, verifier, _checked(leaf, index, verifier))


def _remember(leaf: bytes, verifier: Verifier, entry: Entry) -> Entry:
    """The same bytes are read again at each move of their gate, and for the next checkpoint."""
    _sound[leaf, entry.index, str(verifier)] = entry
    if len(_sound) > _REMEMBERED:
        _sound.popitem(last=False)
    return entry


def _checked(leaf: bytes, index: int, verifier: Verifier) -> Entry:
    try:
        fields = canonical.loads(leaf)
        entry = Entry(**fields, hash=leaf_hash(leaf).hex())
        if canonical.dumps(fields) != leaf:
            raise ValueError("not canonical")
    except (ValueError, TypeError):
        raise LedgerBroken(f"Entry {index} is not a well-formed entry of format 1.") from None
    if entry.index != index:
        raise LedgerBroken(f"Entry {index} is missing or moved: entry {entry.index} is there.")
    if (entry.signature or must_be_signed(entry.type, entry.actor)) and not verifier.signed(
        _CONTEXT + _without(entry.signature, leaf), entry.signature or ""
    ):
        raise LedgerBroken(f"Entry {index} ({entry.type}) is not signed by the ledger's key.")
    return entry


def _without(signature: str | None, leaf: bytes) -> bytes:
    """The canonical form of the other fields. Only two strings follow this one, and in them every
    quotation mark is escaped."""
    before, _, after = leaf.rpartition(f'"signature":"{signature}",'.encode())
    return before + after
