"""Checks an export or a receipt offline, against keys that the verifier holds."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar, cast

from pydantic import BaseModel, ValidationError

from sayso import canonical, merkle
from sayso.chain import Chain
from sayso.entries import Entry
from sayso.errors import BadInput, LedgerBroken
from sayso.exports import Blob, Header, Leaf, Receipt, unbase64
from sayso.keyring import Keyring
from sayso.notes import Checkpoint, Verifier
from sayso.pins import Pins
from sayso.replay import Redemption, Replay
from sayso.shelves import Shelf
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

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._absent: dict[str, int] = {}
        self.redacted: set[str] = set()

    def add(self, entry: Entry) -> None:
        for digest in entry.blobs.values():
            if self._read(digest) is None:
                self._absent.setdefault(digest, entry.index)
            self.redacted.discard(digest)
        if entry.type == "blob.redacted":
            self.redacted.add(str(entry.data.get("blob")))

    def finish(self) -> int:
        """How many are redacted."""
        for digest, index in self._absent.items():
            if digest not in self.redacted:
                raise LedgerBroken(f"Entry {index} names the blob {digest}, which is missing.")
        return len(self._absent)


def verify(
    file: BinaryIO,
    verifier: Verifier | None,
    since: str | None = None,
    pins: Pins | None = None,
    keep: Callable[[Redemption], bool] | None = None,
) -> Verified:
    """With `since`, an export must extend that checkpoint. With no `verifier`, an export is checked
    against the key that it names, which shows only that it is whole."""
    if not file.seekable():
        with TemporaryFile() as copy:
            copyfileobj(file, copy)
            copy.seek(0)
            return verify(cast(BinaryIO, copy), verifier, since, pins, keep)
    first = file.readline()
    if first.strip() != b"{" and b'"entries"' not in first:
        header = _read(Header, first, 1)
        keys = Keyring(verifier or _own_key(next(_lines(file, Leaf), None)), header.rotations)
        return check_export(header, _lines(file, Leaf), _lines(file, Blob), keys, since, pins, keep)
    if since or verifier is None:
        raise BadInput("This needs an export: a receipt cannot show what came before or after it.")
    receipt = _read(Receipt, first + file.read(), 1)
    return _check_receipt(receipt, Keyring(verifier, receipt.rotations), pins)


def _lines(file: BinaryIO, model: type[Line]) -> Iterator[Line]:
    """One pass over the file, for its leaves or for its blobs."""
    file.seek(0)
    for number, line in islice(enumerate(file, start=1), 1, None):
        if (b'"leaf"' in line) == (model is Leaf) and line.strip():
            yield _read(model, line, number)


def _own_key(opening: Leaf | None) -> Verifier:
    try:
        return Verifier.parse(json.loads(getattr(opening, "leaf", ""))["data"]["key"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LedgerBroken("Entry 0 is missing, or names no key.") from None


def check_export(
    header: Header,
    leaves: Iterator[Leaf],
    blobs: Iterable[Blob],
    keys: Keyring,
    since: str | None = None,
    pins: Pins | None = None,
    keep: Callable[[Redemption], bool] | None = None,
) -> Verified:
    """The blobs are read first, so that each entry can be judged as it comes."""
    checkpoint = keys.open(header.checkpoint)
    chain = Chain(keys, [checkpoint, keys.open(since, remembered=True)] if since else [checkpoint])
    contents, present = Shelf[bytes](at_hand=0), 0
    for blob in blobs:
        contents.put(blob.blob, blob.open())
        present += 1
    wanted, replay = Wanted(contents.get), Replay(contents.get, pins, keep)
    for line, entry, _ in chain.follow(islice(leaves, checkpoint.size), checkpoint.size):
        if line.index != entry.index:
            raise LedgerBroken(f"Entry {entry.index} is listed as entry {line.index}.")
        replay.add(entry)
        wanted.add(entry)
    for line in leaves:
        raise LedgerBroken(f"Entry {line.index} is one that the checkpoint does not cover.")
    redacted = wanted.finish()
    replay.finish()
    return Verified(checkpoint, keys, checkpoint.size, present, redacted, replay)


def _check_receipt(receipt: Receipt, keys: Keyring, pins: Pins | None) -> Verified:
    checkpoint = keys.open(receipt.checkpoint)
    if not keys.at(checkpoint.size).signed(receipt.sealed_text(), receipt.seal):
        raise LedgerBroken("The receipt's list of entries is not the one that the server signed.")
    present = {blob.blob: blob.open() for blob in receipt.blobs}
    proven, wanted, replay = [], Wanted(present.get), Replay(present.get, pins)
    for item in sorted(receipt.entries, key=lambda item: item.index):
        leaf, proof = item.leaf.encode(), [unbase64(step) for step in item.proof]
        if not merkle.check_inclusion(leaf, item.index, checkpoint.size, proof, checkpoint.root):
            raise LedgerBroken(f"Entry {item.index} is not in the signed tree.")
        proven.append(entry := keys.decode(leaf, item.index))
        replay.add(entry)
        wanted.add(entry)
    redacted = wanted.finish()
    replay.finish()
    story = Story.replay(receipt.gate, [entry for entry in proven if entry.gate])
    standing = {
        *(e.index for e in story.approvals.values()),
        *(g.grant for g in story.granted.values()),
    }
    for index in sorted(standing):
        if replay.proofs.get(index) == "early":
            raise LedgerBroken(f"Entry {index} is dated earlier than its pin, and is unsigned.")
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
