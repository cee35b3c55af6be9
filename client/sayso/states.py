"""The states of a gate, and the other fixed words that are said of one."""

from typing import Literal

State = Literal[
    "pending",
    "deferred",
    "approved",
    "rejected",
    "allowed",
    "denied",
    "expired",
    "withdrawn",
    "revoked",
    "superseded",
    "redeemed",
]
Choice = Literal["approve", "reject", "defer"]
Outcome = Literal["succeeded", "failed", "unknown"]
Effect = Literal["allow", "ask", "deny"]
Risk = Literal["routine", "high"]

UNDECIDED = frozenset({"pending", "deferred"})
REDEEMABLE = frozenset({"approved", "allowed"})
OPEN = UNDECIDED | REDEEMABLE
REFUSED = frozenset({"rejected", "revoked"})
TURNED_DOWN = REFUSED | {"superseded"}
"""A person has said no to this very action, or has changed it."""
