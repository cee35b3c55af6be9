"""The HTTP API's calls about turns."""

from urllib.parse import urlencode

from sayso.api import Api
from sayso.turns import ClaimRequest, Envelope, Handover, Standing


class Turns(Api):
    """Every call may be repeated, given a claim's `key`."""

    def status(self, project: str | None = None) -> Standing:
        return self._call(Standing, "GET", f"/turns?{urlencode({'project': project or ''})}")

    def claim(self, request: ClaimRequest) -> Envelope:
        return self._call(Envelope, "POST", "/turns", request)

    def get(self, turn: int | str, *, wait: int = 0) -> Envelope:
        """With `wait`, answers as soon as the turn is no longer being checked."""
        return self._call(Envelope, "GET", f"/turns/{turn}?wait={wait}")

    def start(self, turn: int | str) -> bytes:
        return self._call(bytes, "GET", f"/turns/{turn}/bundle")

    def complete(self, turn: int | str, handover: Handover) -> Envelope:
        return self._call(Envelope, "POST", f"/turns/{turn}/complete", handover)
