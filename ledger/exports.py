"""Exports, receipts and proofs, written from the database."""

from collections.abc import Iterator
from itertools import islice

from ledger import blobs, checkpoints, log, signing, stories, trust
from ledger.models import Entry
from sayso import exports, merkle
from sayso.chain import Chain
from sayso.errors import BadInput, SaysoError
from sayso.exports import Blob, Header, Proof, ProvenLeaf, Receipt
from sayso.keyring import Keyring
from sayso.moves import REMARKS
from sayso.notes import Checkpoint

_EVIDENCE = ("contract.frozen", "attempt.committed", "verdict.recorded")
_BATCH = 20


def head() -> tuple[Checkpoint, Header]:
    """A fresh checkpoint, with the changes of key that lead to it."""
    trust.require_sound()
    checkpoint, keys = checkpoints.sign(), trust.fresh_keys()
    earlier = [
        leaf
        for leaf, at in zip(keys.rotations, keys.handovers, strict=True)
        if at < checkpoint.size
    ]
    return checkpoint, Header(format=1, checkpoint=checkpoint.note, rotations=earlier)


def export() -> Iterator[str]:
    """The whole ledger under a fresh checkpoint, as JSON Lines, verified as it is written."""
    checkpoint, header = head()
    keys: Keyring = trust.keys()
    named: dict[str, None] = {}

    def leaves() -> Iterator[str]:
        for entry, leaf in checkpoints.follow(Chain(keys, [checkpoint]), checkpoint.size):
            named.update(dict.fromkeys(entry.blobs.values()))
            yield leaf

    def contents() -> Iterator[Blob]:
        digests = iter(named)
        while batch := list(islice(digests, _BATCH)):
            stored = blobs.stored(batch)
            gone = blobs.redactions(set(batch) - stored.keys()).values()
            if any(entry.index >= checkpoint.size for entry in gone):
                raise SaysoError("A blob was redacted during the export. Export again.")
            yield from (Blob.of(digest, stored[digest]) for digest in batch if digest in stored)

    return exports.export_lines(header, leaves(), contents())


def receipt(gate: int) -> Receipt:
    """The gate as it stood at a fresh checkpoint, with all that it rests on."""
    (checkpoint, header), story = head(), stories.load(gate)
    # What reviewers say to each other is not for the agent that holds the receipt.
    told = [e for e in story.entries if e.index < checkpoint.size and e.type not in REMARKS]
    if story.ours:
        before = Entry.objects.filter(origin=story.opening.origin, index__lt=story.opening.index)
        told += log.read(before.filter(type__in=_EVIDENCE))
    for names in (("policy", "grant"), ("roster",)):
        cited = {entry.data.get(name) for entry in told for name in names}
        told += log.read(Entry.objects.filter(index__in=filter(None, cited)))
    contents: dict[str, bytes] = {}
    unread = told
    while named := {digest for entry in unread for digest in entry.blobs.values()}:
        contents |= blobs.stored(named)
        unread = [e for e in blobs.redactions(named - contents.keys()).values() if e not in told]
        told = told + unread
    rows = Entry.objects.filter(index__in={entry.index for entry in told}).order_by("index")
    made = Receipt(
        **dict(header),
        gate=str(gate),
        entries=[
            ProvenLeaf(index=index, leaf=leaf, proof=inclusion(index, checkpoint.size).proof)
            for index, leaf in rows.values_list("index", "leaf")
        ],
        blobs=[Blob.of(*item) for item in sorted(contents.items())],
        seal="",
    )
    made.seal = signing.signer(trust.keys().at(checkpoint.size)).sign(made.sealed_text())
    return made


def inclusion(index: int, size: int) -> Proof:
    _require_order(index + 1, size)
    return Proof.of(merkle.prove_inclusion(index, size, log.read_hashes))


def consistency(old: int, new: int) -> Proof:
    _require_order(old, new)
    return Proof.of(merkle.prove_consistency(old, new, log.read_hashes))


def _require_order(within: int, size: int) -> None:
    entries = log.size()
    if not within <= size <= entries:
        raise BadInput(f"A proof has to lie within its tree, and the log has {entries:,} entries.")
