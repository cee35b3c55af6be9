"""Approvals that a person signed with a key of their own, by WebAuthn."""

import hashlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from sayso import canonical
from sayso.entries import Entry, timestamp
from sayso.errors import SaysoError

LIFE = timedelta(minutes=5)
"""From the challenge to the entry."""
_Encoded = Annotated[str, Field(max_length=4000)]


def encode(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")


class PasskeyNeeded(SaysoError):
    """All is in order, but for the person's signature of these statements."""

    status = 428

    def __init__(self, *statements: str) -> None:
        super().__init__("Sign this with your passkey.")
        self.statements = list(statements)


class Passkey(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str = ""
    key: str
    """Its public half, as a COSE key."""
    site: str
    """The relying party's id: the host name that it works at."""


def statement(**said: Any) -> str:
    return canonical.digest(canonical.dumps(said))


def approval_statement(opening: Entry, blobs: Mapping[str, str]) -> str:
    """The opening entry's hash covers the action, the agent's case, and all history before it."""
    about = {"gate": opening.gate, "digest": opening.blobs["action"], "opening": opening.hash}
    return statement(decision="approve", **about, blobs=dict(blobs))


def grant_statement(data: Mapping[str, Any], blobs: Mapping[str, str]) -> str:
    scope = {name: data[name] for name in ("agent", "uses", "seconds")}
    return statement(decision="grant", **scope, blobs=dict(blobs))


class Challenge(BaseModel):
    """One touch signs every statement in it."""

    model_config = ConfigDict(frozen=True)

    nonce: _Encoded
    at: AwareDatetime
    statements: Annotated[list[_Encoded], Field(max_length=100)]

    @property
    def digest(self) -> bytes:
        said = {"nonce": self.nonce, "at": timestamp(self.at), "statements": self.statements}
        return hashlib.sha256(b"sayso passkey\n" + canonical.dumps(said)).digest()


class Assertion(Challenge):
    """The authenticator's answer, in base64url."""

    authenticator_data: _Encoded
    client_data: _Encoded
    signature: _Encoded

    def signer(self, said: str, when: datetime, keys: Iterable[Passkey]) -> Passkey | None:
        """Which of these keys signed that statement, just before `when`, with its user verified."""
        if said not in self.statements or abs(when - self.at) > LIFE:
            return None
        return next((key for key in keys if self._is_by(key)), None)

    def _is_by(self, passkey: Passkey) -> bool:
        from cryptography.exceptions import InvalidSignature
        from fido2 import cbor
        from fido2.cose import CoseKey
        from fido2.webauthn import AuthenticatorData, CollectedClientData

        try:
            device = AuthenticatorData(decode(self.authenticator_data))
            browser = CollectedClientData(decode(self.client_data))
            key = CoseKey.parse(cbor.decode(decode(passkey.key)))  # type: ignore[arg-type]
            key.verify(device + browser.hash, decode(self.signature))
            origin = urlsplit(browser.origin)
        except (InvalidSignature, ValueError, KeyError, TypeError, IndexError, NotImplementedError):
            return False
        return (
            (browser.type, browser.challenge) == ("webauthn.get", self.digest)
            and origin.hostname == passkey.site
            and not browser.cross_origin
            and device.rp_id_hash == hashlib.sha256(passkey.site.encode()).digest()
            and device.is_user_present()
            and device.is_user_verified()
        )


def signer_of(entry: Entry, said: str, keys: Sequence[Passkey]) -> Passkey | None:
    """Which of these keys signed the statement that the entry makes."""
    given = entry.data.get("passkey")
    return Assertion.model_validate(given).signer(said, entry.time, keys) if given else None
