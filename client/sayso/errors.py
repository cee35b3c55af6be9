"""Errors whose message is written for the person who has to act on it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayso.wire import GateView


class SaysoError(Exception):
    """Something that a user can put right. Commands print it without a traceback."""

    status = 503
    """As an HTTP status."""
    cause: str | None = None


class BadInput(SaysoError):
    """A file, request or argument is malformed."""

    status = 422


class NotFound(SaysoError):
    """The thing does not exist, or is not the caller's to see."""

    status = 404


class Forbidden(SaysoError):
    """The caller may not do this at all."""

    status = 403


class Refused(SaysoError):
    """A well-formed request that the present state rules out. Programs can branch on `cause`."""

    status = 409

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class LedgerBroken(SaysoError):
    """The ledger, or a copy of it, does not verify."""

    status = 409
    cause = "ledger_broken"


class NoServer(SaysoError):
    """No server is configured, or it does not answer."""


class Stopped(SaysoError):
    """A gate did not let this call act."""

    def __init__(self, message: str, gate: "GateView") -> None:
        super().__init__(message, gate)
        self.gate = gate

    def __str__(self) -> str:
        return str(self.args[0])


class NotApproved(Stopped):
    """The action has not been done, and may not be. `gate.state` says where it stands."""


class Rejected(NotApproved):
    """A person said no, or took their approval back."""

    @property
    def by(self) -> str:
        return self.gate.decisions[-1].by

    @property
    def reason(self) -> str:
        return self.gate.decisions[-1].reason


class Denied(NotApproved):
    """Policy said no."""


class StillPending(NotApproved):
    """Nobody decided in time. The gate stays open, and the same call finds it again."""


class AlreadyDone(Stopped):
    """An earlier call spent this approval. `gate.outcome` says how that went."""


class OutcomeUnknown(Stopped):
    """An earlier call spent this approval and has not said how that went. It may have acted."""
