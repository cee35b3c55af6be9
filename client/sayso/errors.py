"""Errors whose message is written for the person who has to act on it."""


class SaysoError(Exception):
    """Something that a user can put right. Commands print it without a traceback."""


class BadInput(SaysoError):
    """A file, request or argument is malformed."""


class NotFound(SaysoError):
    """The thing does not exist, or is not the caller's to see."""


class Forbidden(SaysoError):
    """The caller may not do this at all."""


class Refused(SaysoError):
    """A well-formed request that the present state rules out. Programs can branch on `cause`."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class LedgerBroken(SaysoError):
    """The ledger, or a copy of it, does not verify."""
