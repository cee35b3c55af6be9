"""Exports and receipts, as an outsider gets them."""

import io

from ledger import exports, trust
from sayso import verification


def verify(lines, since=None, verifier=None, pins=None):
    file = io.BytesIO("".join(lines).encode())
    verifier = verifier or trust.keys().current
    return verification.verify(file, verifier, since and since.note, pins, keep=lambda _: True)


def receipt(gate):
    return [exports.receipt(int(gate)).model_dump_json()]


def export():
    return list(exports.export())
