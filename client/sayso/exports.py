"""The files that leave a server, exports and receipts, and their offline verification."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, Self, TypeVar

from pydantic import BaseModel, ValidationError

from sayso import canonical, entries, merkle
from sayso.chain import Chain
from sayso.errors import BadInput, LedgerBroken
from sayso.notes import Checkpoint, Verifier
from sayso.replay import Replay
from sayso.story import Story

Line = TypeVar("Line", bound=BaseModel)


class Header(BaseModel):
    format: Literal[1]
    checkpoint: str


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

    def open(self) -> dict[str, bytes]:
        if canonical.digest(content := _unbase64(self.base64)) != self.blob:
            raise LedgerBroken(f"Blob {self.blob} was altered: its content has another digest.")
        return {self.blob: content}


class Receipt(Header):
    """One gate's entries, and the policies, roster and grants that they name, with proofs."""

    gate: str
    entries: list[ProvenLeaf]
    blobs: list[Blob]
    seal: str
    """The server's signature that these are all of them: a proof alone cannot show that."""

    def sealed_text(self) -> bytes:
        listed = {"gate": self.gate, "entries": [entry.index for entry in self.entries]}
        return b"sayso receipt\n" + canonical.dumps(listed | {"checkpoint": self.checkpoint})


@dataclass(frozen=True)
class Verified:
    checkpoint: Checkpoint
    entries: int
    blobs: int
    story: Story | None = None


def export_lines(
    checkpoint: Checkpoint, leaves: Iterable[str], blobs: Iterable[Blob]
) -> Iterator[str]:
    yield json.dumps({"format": 1, "checkpoint": checkpoint.note}) + "\n"
    for index, leaf in enumerate(leaves):
        yield json.dumps({"index": index, "leaf": leaf}) + "\n"
    for blob in blobs:
        yield json.dumps(blob.model_dump()) + "\n"


def verify(file: BinaryIO, verifier: Verifier, since: Checkpoint | None = None) -> Verified:
    """Check an export or a receipt. With `since`, an export must extend that checkpoint."""
    first = file.readline()
    if first.strip() != b"{" and b'"entries"' not in first:
        return _verify_export(_read(Header, first, 1), file, verifier, since)
    if since:
        raise BadInput("A receipt cannot show what came before it. Use --since on an export.")
    return _verify_receipt(_read(Receipt, first + file.read(), 1), verifier)


def _verify_export(
    header: Header, lines: Iterable[bytes], verifier: Verifier, since: Checkpoint | None
) -> Verified:
    checkpoint = Checkpoint.open(header.checkpoint, verifier)
    chain = Chain(verifier, [checkpoint, since] if since else [checkpoint])
    wanted: dict[str, int] = {}
    blobs, replay = 0, Replay()
    for number, line in enumerate(lines, start=2):
        if not line.strip():
            continue
        if b'"leaf"' not in line:
            blob = _read(Blob, line, number)
            replay.supply(blob.open())
            wanted.pop(blob.blob, None)
            blobs += 1
            continue
        leaf = _read(Leaf, line, number)
        if chain.tree.size >= checkpoint.size:
            raise LedgerBroken(f"Line {number} holds an entry that the checkpoint does not cover.")
        entry, _ = chain.add(leaf.leaf.encode())
        replay.add(entry)
        if leaf.index != entry.index:
            raise LedgerBroken(f"Entry {entry.index} is listed as entry {leaf.index}.")
        for digest in entry.blobs.values():
            wanted.setdefault(digest, entry.index)
    chain.finish()
    _require_none_missing(wanted)
    replay.finish()
    return Verified(checkpoint, checkpoint.size, blobs)


def _verify_receipt(receipt: Receipt, verifier: Verifier) -> Verified:
    checkpoint = Checkpoint.open(receipt.checkpoint, verifier)
    if not verifier.signed(receipt.sealed_text(), receipt.seal):
        raise LedgerBroken("The receipt's list of entries is not the one that the server signed.")
    proven, replay = [], Replay()
    for item in receipt.entries:
        leaf, proof = item.leaf.encode(), [_unbase64(step) for step in item.proof]
        if not merkle.check_inclusion(leaf, item.index, checkpoint.size, proof, checkpoint.root):
            raise LedgerBroken(f"Entry {item.index} is not in the signed tree.")
        proven.append(entries.decode(leaf, item.index, verifier))
        replay.add(proven[-1])
    present = {digest: content for blob in receipt.blobs for digest, content in blob.open().items()}
    _require_none_missing(
        {d: entry.index for entry in proven for d in entry.blobs.values() if d not in present}
    )
    replay.supply(present)
    replay.finish()
    story = Story.replay(receipt.gate, [entry for entry in proven if entry.gate])
    return Verified(checkpoint, len(proven), len(present), story)


def _require_none_missing(missing: dict[str, int]) -> None:
    for digest, index in missing.items():
        raise LedgerBroken(f"Entry {index} names the blob {digest}, which is missing.")


def _read(model: type[Line], text: bytes, number: int) -> Line:
    try:
        value = canonical.loads(text)
        # A lone surrogate is legal in a JSON string, but is no text that could have been hashed.
        json.dumps(value, ensure_ascii=False).encode()
        return model.model_validate(value)
    except (ValueError, ValidationError):
        raise LedgerBroken(
            f"Line {number} is not part of a Sayso export or receipt of format 1."
        ) from None


def _unbase64(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError:
        raise LedgerBroken("The file holds damaged base64.") from None
