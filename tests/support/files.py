"""Exports and receipts, as an outsider gets them."""

import io

from ledger import exports, trust
from sayso import verification


def verify(lines, since=None, verifier=None, pins=None):
    file = io.BytesIO("".join(lines).encode())
    return verification.verify(file, verifier or trust.keys().current, since and since.note, pins)


def receipt(gate):
    return [exports.receipt(int(gate)).model_dump_json()]


def export():
    return list(exports.export())
