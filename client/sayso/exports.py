"""The files that leave a server, exports, receipts and proofs."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import Literal, Self

from pydantic import BaseModel

from sayso import canonical
from sayso.errors import LedgerBroken


class Header(BaseModel):
    format: Literal[1]
    checkpoint: str
    rotations: list[str] = []
    """The leaves of the entries that changed the key, if any have."""


class Leaf(BaseModel):
    index: int
    leaf: str


class ProvenLeaf(Leaf):
    proof: list[str]
    """The RFC 6962 audit path, in base64, nearest sibling first."""


class Blob(BaseModel):
    blob: str
    base64: str

    @classmethod
    def of(cls, digest: str, content: bytes) -> Self:
        return cls(blob=digest, base64=b64encode(content).decode())

    def open(self) -> bytes:
        if canonical.digest(content := unbase64(self.base64)) != self.blob:
            raise LedgerBroken(f"Blob {self.blob} was altered: its content has another digest.")
        return content


class Receipt(Header):
    """One gate's entries, and those that they rest on, each proven to be in the tree."""

    gate: str
    entries: list[ProvenLeaf]
    blobs: list[Blob]
    seal: str
    """The server's signature that these are all of them: a proof alone cannot show that."""

    def sealed_text(self) -> bytes:
        listed = {"gate": self.gate, "entries": [entry.index for entry in self.entries]}
        return b"sayso receipt\n" + canonical.dumps(listed | {"checkpoint": self.checkpoint})


class Proof(BaseModel):
    proof: list[str]
    """RFC 6962 hashes, in base64."""

    @classmethod
    def of(cls, hashes: Iterable[bytes]) -> Self:
        return cls(proof=[b64encode(step).decode() for step in hashes])


def export_lines(header: Header, leaves: Iterable[str], blobs: Iterable[Blob]) -> Iterator[str]:
    yield json.dumps(header.model_dump(exclude_defaults=True)) + "\n"
    for index, leaf in enumerate(leaves):
        yield json.dumps({"index": index, "leaf": leaf}) + "\n"
    for blob in blobs:
        yield json.dumps(blob.model_dump()) + "\n"


def unbase64(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError:
        raise LedgerBroken("The file holds damaged base64.") from None
