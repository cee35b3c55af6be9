"""Ed25519 keys and checkpoints, in C2SP's signed-note and tlog-checkpoint formats."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

# libsodium checks a signature in half of OpenSSL's time, and checking is most of an audit.
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from sayso.errors import BadInput, LedgerBroken

_ED25519 = b"\x01"
_PRIVATE = "PRIVATE+KEY+"
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n")


def _read_key(text: str) -> tuple[str, str, bytes]:
    """Split `NAME+ID+base64(0x01, key)`. The base64 may itself hold a plus."""
    name, key_id, encoded = text.strip().split("+", 2)
    raw = b64decode(encoded, validate=True)
    if raw[:1] != _ED25519:
        raise ValueError("not an Ed25519 key")
    return name, key_id, raw[1:]


class Verifier:
    """The public half of a ledger's key. `str()` gives its verifier key."""

    def __init__(self, name: str, key: VerifyKey) -> None:
        self.name = name
        self._key = key
        raw = _ED25519 + bytes(key)
        self.id = sha256(name.encode() + b"\n" + raw).digest()[:4]
        self._text = f"{name}+{self.id.hex()}+{b64encode(raw).decode()}"

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            name, key_id, raw = _read_key(text)
            verifier = cls(name, VerifyKey(raw))
            if verifier.id.hex() == key_id:
                return verifier
        except ValueError:
            pass
        raise BadInput("That is not a verifier key. Use the line that `sayso ledger key` prints.")

    def __str__(self) -> str:
        return self._text

    def signed(self, message: bytes, signature: str) -> bool:
        """Whether `signature`, which is base64(key id, signature), is this key's."""
        try:
            raw = b64decode(signature, validate=True)
            self._key.verify(message, raw[4:])
        except (ValueError, BadSignatureError):
            return False
        return raw[:4] == self.id


class Signer:
    """The private half of a ledger's key."""

    def __init__(self, name: str, key: SigningKey) -> None:
        self._key = key
        self.verifier = Verifier(name, key.verify_key)

    @classmethod
    def generate(cls, name: str) -> Self:
        return cls(name, SigningKey.generate())

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, seed = _read_key(text.removeprefix(_PRIVATE))
        return cls(name, SigningKey(seed))

    def export(self) -> str:
        seed = b64encode(_ED25519 + bytes(self._key)).decode()
        return f"{_PRIVATE}{self.verifier.name}+{self.verifier.id.hex()}+{seed}"

    def sign(self, message: bytes) -> str:
        return b64encode(self.verifier.id + self._key.sign(message).signature).decode()


@dataclass(frozen=True)
class Checkpoint:
    """A tree head, with the signed note that vouches for it."""

    size: int
    root: bytes
    note: str

    @classmethod
    def sign(cls, size: int, root: bytes, signer: Signer) -> Self:
        name = signer.verifier.name
        text = f"{name}\n{size}\n{b64encode(root).decode()}\n"
        return cls(size, root, f"{text}\n— {name} {signer.sign(text.encode())}\n")

    @staticmethod
    def size_in(note: str) -> int:
        """What it claims, which says whose signature to look for."""
        return int(_fields(note)[2])

    @classmethod
    def open(cls, note: str, verifier: Verifier) -> Self:
        fields = _fields(note)
        text, signatures = fields[0], note.partition("\n\n")[2]
        prefix = f"— {verifier.name} "
        if fields[1] != verifier.name or not any(
            line.startswith(prefix) and verifier.signed(text.encode(), line.removeprefix(prefix))
            for line in signatures.split("\n")
        ):
            raise LedgerBroken(f"The checkpoint is not signed by the key of {verifier.name}.")
        return cls(int(fields[2]), b64decode(fields[3]), note)


def _fields(note: str) -> re.Match[str]:
    if fields := _CHECKPOINT.fullmatch(note.partition("\n\n")[0] + "\n"):
        return fields
    raise LedgerBroken("The checkpoint is not a signed note of origin, size and root.")
