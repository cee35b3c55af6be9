"""Exports and receipts, written from the database."""

from base64 import b64encode
from collections.abc import Iterator

from ledger import blobs, checkpoints, log, signing, stories, trust
from ledger.models import Entry
from sayso import exports, merkle
from sayso.chain import Chain
from sayso.exports import Blob, ProvenLeaf, Receipt
from sayso.moves import REMARKS


def export() -> Iterator[str]:
    """The whole ledger under a fresh checkpoint, as JSON Lines, verified as it is written."""
    trust.require_sound()
    checkpoint = checkpoints.sign()
    named: dict[str, None] = {}

    def leaves() -> Iterator[str]:
        for entry, leaf in checkpoints.follow(
            Chain(trust.verifier(), [checkpoint]), checkpoint.size
        ):
            named.update(dict.fromkeys(entry.blobs.values()))
            yield leaf

    def contents() -> Iterator[Blob]:
        for digest in named:
            yield Blob.of(digest, blobs.get(digest))

    return exports.export_lines(checkpoint, leaves(), contents())


def receipt(gate: int) -> Receipt:
    """The gate as it stood at a fresh checkpoint."""
    trust.require_sound()
    checkpoint = checkpoints.sign()
    # What reviewers say to each other is not for the agent that holds the receipt.
    told = [
        entry
        for entry in stories.load(gate).entries
        if entry.index < checkpoint.size and entry.type not in REMARKS
    ]
    cited = {entry.data.get(name) for entry in told for name in ("policy", "roster", "grant")}
    wanted = {*filter(None, cited), *(entry.index for entry in told)}
    rows = Entry.objects.filter(index__in=wanted).order_by("index")
    contents = blobs.get_many({d for entry in log.read(rows) for d in entry.blobs.values()})
    proven = [
        ProvenLeaf(
            index=index,
            leaf=leaf,
            proof=[
                b64encode(step).decode()
                for step in merkle.prove_inclusion(index, checkpoint.size, log.read_hashes)
            ],
        )
        for index, leaf in rows.values_list("index", "leaf")
    ]
    made = Receipt(
        format=1,
        checkpoint=checkpoint.note,
        gate=str(gate),
        entries=proven,
        blobs=[Blob.of(*item) for item in sorted(contents.items())],
        seal="",
    )
    made.seal = signing.signer().sign(made.sealed_text())
    return made
