"""Exports and receipts, written from the database."""

import json
from base64 import b64encode
from collections.abc import Iterator

from django.utils.encoding import force_bytes

from ledger import blobs, checkpoints, log, records, trust
from ledger.models import Entry
from sayso import exports, merkle
from sayso.exports import Blob, ProvenLeaf, Receipt
from sayso.story import Story


def export() -> Iterator[str]:
    """The whole ledger under a fresh checkpoint, as JSON Lines, in one pass."""
    trust.require_sound()
    checkpoint = checkpoints.sign()
    named: dict[str, None] = {}

    def leaves() -> Iterator[bytes]:
        for row in log.scan(0, checkpoint.size):
            named.update(dict.fromkeys(json.loads(row.leaf).get("blobs", {}).values()))
            yield force_bytes(row.leaf)

    def contents() -> Iterator[Blob]:
        for digest in named:
            yield Blob.of(digest, blobs.get(digest))

    return exports.export_lines(checkpoint, leaves(), contents())


def receipt(story: Story) -> Receipt:
    checkpoint = checkpoints.sign()
    rows = Entry.objects.filter(index__in=[entry.index for entry in story.entries]).order_by(
        "index"
    )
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
    return Receipt(
        format=1,
        checkpoint=checkpoint.note,
        gate=story.gate,
        entries=proven,
        blobs=[Blob.of(*item) for item in sorted(records.of(story).contents.items())],
    )
