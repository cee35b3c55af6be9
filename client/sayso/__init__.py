"""Sayso's client: gates for Python, wire schemas, proofs and the command line. It has no Django."""

from importlib import import_module
from typing import TYPE_CHECKING

from sayso.errors import (
    AlreadyDone,
    Denied,
    NoServer,
    NotApproved,
    OutcomeUnknown,
    Rejected,
    SaysoError,
    StillPending,
)

__version__ = "0.1.0"
__all__ = [
    "AlreadyDone",
    "Approval",
    "Brief",
    "Denied",
    "Gate",
    "NoServer",
    "NotApproved",
    "OutcomeUnknown",
    "Rejected",
    "SaysoError",
    "StillPending",
    "gated",
]

if TYPE_CHECKING:
    from sayso.actions import Brief
    from sayso.blocks import Approval, Gate
    from sayso.functions import gated
else:
    # A hook imports this package on every tool call, and cannot afford pydantic and httpx.
    _LAZY = {"Brief": "actions", "Approval": "blocks", "Gate": "blocks", "gated": "functions"}

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'sayso' has no attribute {name!r}")
        return getattr(import_module(f"sayso.{_LAZY[name]}"), name)
