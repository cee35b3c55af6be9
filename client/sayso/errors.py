"""Errors whose message is written for the person who has to act on it."""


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
