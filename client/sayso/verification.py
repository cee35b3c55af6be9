"""Checks an export or a receipt offline, against keys that the verifier holds."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain as in_turn
from typing import BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from sayso import canonical, merkle
from sayso.chain import Chain
from sayso.entries import Entry
from sayso.errors import BadInput, LedgerBroken
from sayso.exports import Blob, Header, Leaf, Receipt, unbase64
from sayso.keyring import Keyring
from sayso.notes import Checkpoint, Verifier
from sayso.pins import Pins
from sayso.replay import Replay
from sayso.story import Story

Line = TypeVar("Line", bound=BaseModel)


@dataclass(frozen=True)
class Told:
    """What a receipt holds."""

    story: Story
    entries: list[Entry]
    contents: dict[str, bytes]


@dataclass(frozen=True)
class Verified:
    checkpoint: Checkpoint
    keys: Keyring
    entries: int
    blobs: int
    redacted: int
    replay: Replay
    told: Told | None = None


class Wanted:
    """The blobs that entries name. One may be absent only if it was redacted after the last."""

    def __init__(self) -> None:
        self._named: dict[str, int] = {}
        self.redacted: set[str] = set()

    def add(self, entry: Entry) -> None:
        for digest in entry.blobs.values():
            self._named.setdefault(digest, entry.index)
            self.redacted.discard(digest)
        if entry.type == "blob.redacted":
            self.redacted.add(str(entry.data.get("blob")))

    def found(self, digest: str) -> None:
        self._named.pop(digest, None)

    def finish(self) -> int:
        """How many are redacted."""
        for digest, index in self._named.items():
            if digest not in self.redacted:
                raise LedgerBroken(f"Entry {index} names the blob {digest}, which is missing.")
        return len(self._named)


def verify(
    file: BinaryIO, verifier: Verifier | None, since: str | None = None, pins: Pins | None = None
) -> Verified:
    """With `since`, an export must extend that checkpoint. With no `verifier`, an export is checked
    against the key that it names, which shows only that it is whole."""
    first = file.readline()
    if first.strip() != b"{" and b'"entries"' not in first:
        header, lines = _read(Header, first, 1), _lines(file)
        if verifier is None:
            opening = next(lines, None)
            verifier, lines = _own_key(opening), in_turn(filter(None, [opening]), lines)
        return check_export(header, lines, Keyring(verifier, header.rotations), since, pins)
    if since or verifier is None:
        raise BadInput("This needs an export: a receipt cannot show what came before or after it.")
    receipt = _read(Receipt, first + file.read(), 1)
    return _check_receipt(receipt, Keyring(verifier, receipt.rotations), pins)


def _lines(file: BinaryIO) -> Iterator[Leaf | Blob]:
    for number, line in enumerate(file, start=2):
        if line.strip():
            yield _read(Leaf, line, number) if b'"leaf"' in line else _read(Blob, line, number)


def _own_key(opening: Leaf | Blob | None) -> Verifier:
    try:
        return Verifier.parse(json.loads(getattr(opening, "leaf", ""))["data"]["key"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LedgerBroken("Entry 0 is missing, or names no key.") from None


def check_export(
    header: Header,
    lines: Iterable[Leaf | Blob],
    keys: Keyring,
    since: str | None = None,
    pins: Pins | None = None,
) -> Verified:
    checkpoint = keys.open(header.checkpoint)
    chain = Chain(keys, [checkpoint, keys.open(since, remembered=True)] if since else [checkpoint])
    blobs, wanted, replay = 0, Wanted(), Replay(pins)
    for line in lines:
        if isinstance(line, Blob):
            replay.supply(line.open())
            wanted.found(line.blob)
            blobs += 1
            continue
        if chain.tree.size >= checkpoint.size:
            raise LedgerBroken(f"Entry {line.index} is one that the checkpoint does not cover.")
        entry, _ = chain.add(line.leaf.encode())
        if line.index != entry.index:
            raise LedgerBroken(f"Entry {entry.index} is listed as entry {line.index}.")
        replay.add(entry)
        wanted.add(entry)
    chain.finish()
    redacted = wanted.finish()
    replay.finish()
    return Verified(checkpoint, keys, checkpoint.size, blobs, redacted, replay)


def _check_receipt(receipt: Receipt, keys: Keyring, pins: Pins | None) -> Verified:
    checkpoint = keys.open(receipt.checkpoint)
    if not keys.at(checkpoint.size).signed(receipt.sealed_text(), receipt.seal):
        raise LedgerBroken("The receipt's list of entries is not the one that the server signed.")
    proven, wanted, replay = [], Wanted(), Replay(pins)
    for item in sorted(receipt.entries, key=lambda item: item.index):
        leaf, proof = item.leaf.encode(), [unbase64(step) for step in item.proof]
        if not merkle.check_inclusion(leaf, item.index, checkpoint.size, proof, checkpoint.root):
            raise LedgerBroken(f"Entry {item.index} is not in the signed tree.")
        proven.append(entry := keys.decode(leaf, item.index))
        replay.add(entry)
        wanted.add(entry)
    present = {digest: content for blob in receipt.blobs for digest, content in blob.open().items()}
    for digest in present:
        wanted.found(digest)
    redacted = wanted.finish()
    replay.supply(present)
    replay.finish()
    story = Story.replay(receipt.gate, [entry for entry in proven if entry.gate])
    standing = {
        *(e.index for e in story.approvals.values()),
        *(g.grant for g in story.granted.values()),
    }
    for entry in replay.before_pins:
        if entry.index in standing:
            raise LedgerBroken(
                f"Entry {entry.index} is dated earlier than its pin, and is unsigned."
            )
    told = Told(story, proven, present)
    return Verified(checkpoint, keys, len(proven), len(present), redacted, replay, told)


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
