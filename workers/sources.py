"""Reads a claim's source again, so that a quotation is checked by Sayso and not only by a model."""

import html
import re
from dataclasses import dataclass

from sayso.findings import Claim, Status
from sayso.text import readable, shorten
from workers.gateway.server import Gateway
from workers.sandbox import Command
from workers.shifts import Shift

_AROUND = 1500
_LARGEST, _SECONDS = 5_000_000, 30
_FETCH = (
    "import sys, urllib.request\n"
    f"sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1], timeout=20).read({_LARGEST}))"
)


@dataclass(frozen=True)
class Reading:
    status: Status | None
    """Set if the source alone settles it."""
    text: str
    """The passage around the quotation, or else the reason for the status."""


class Sources:
    """A URL is fetched inside the sandbox, and only from the researcher's own `hosts`."""

    def __init__(self, shift: Shift, hosts: list[str]) -> None:
        self._shift, self._hosts = shift, hosts
        self._fetched: dict[str, Reading] = {}

    def reread(self, claim: Claim) -> Reading:
        if claim.source not in self._fetched:
            self._fetched[claim.source] = self._fetch(claim.source)
        if (whole := self._fetched[claim.source]).status:
            return whole
        quote = " ".join(claim.quote.split())
        untagged = html.unescape(re.sub(r"<[^<>]*>", "", whole.text))
        for text in (" ".join(form.split()) for form in (whole.text, untagged)):
            if (at := text.find(quote)) >= 0:
                return Reading(None, text[max(at - _AROUND, 0) : at + len(quote) + _AROUND])
        return Reading("rejected", "Sayso read the source, and the quotation is not in it.")

    def _fetch(self, source: str) -> Reading:
        shift = self._shift
        if not re.match(r"https?://", source):
            content = shift.repository.file(shift.base, re.sub(r"^\./|:\d+(-\d+)?$", "", source))
            if content is None:
                return Reading("rejected", "Its source is neither a URL nor a file in the project.")
            return Reading(None, readable(content))
        shift.bench.begin("Reading a source")
        command = Command(["python3", "-I", "-c", _FETCH, source], merge=False, keep=_LARGEST)
        gateway = Gateway("researcher", self._hosts, shift.bench.supervisor.hosts)
        done = shift.box.work(command, gateway, seconds=_SECONDS)
        if done.status == 0:
            return Reading(None, str(done.stdout))
        blocked = "".join(shift.bench.supervisor.hosts.blocked.values())
        why = blocked or str(done.stderr).strip().rpartition("\n")[2] or done.ending
        return Reading("for_a_person", f"Sayso could not read its source. {shorten(why, 300)}")
