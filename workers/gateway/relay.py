"""Forwards model calls with the real key, and counts them. The agent's own word is never taken."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import parse_qsl

import httpx

from sayso.errors import Forbidden, SaysoError
from sayso.text import readable, shorten
from workers.gateway.providers import Provider, Upstream
from workers.supervision import Meter, Paused

_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|upgrade|expect|transfer-encoding|content-length|accept-encoding"
    r"|proxy-.*|(set-)?cookie|authorization|x-api-key|x-goog-api-key|chatgpt-account-id"
)
_BUSY = (408, 429, 500, 502, 503, 504, 529)
# A CLI rides out a short wait by itself, and keeps its context that way.
_SHORT_WAIT, _TRIES = 30, 4
_BYTES_A_TOKEN = 4


@dataclass
class Reply:
    status: int
    headers: Mapping[str, str]
    body: Iterator[bytes] = field(default_factory=lambda: iter(()))


@cache
def client() -> httpx.Client:
    limits = httpx.Limits(max_connections=None)
    return httpx.Client(timeout=httpx.Timeout(600, connect=20), limits=limits)


class Relay:
    """For one call of a runner."""

    def __init__(self, meter: Meter, providers: Sequence[Provider]) -> None:
        self._meter = meter
        self.upstreams = {p.name: (p, upstream) for p in providers if (upstream := p.upstream())}
        self.answered = 0
        self.cut: str | None = None
        """Set when the runner must be stopped: a limit's name, or "trouble"."""
        self.trouble: Paused | SaysoError | None = None
        """Why the latest call failed, if that was not the runner's doing."""
        self._failures = 0

    def forward(self, path: str, query: str, headers: Mapping[str, str], body: bytes) -> Reply:
        name, slash, rest = path.removeprefix("/").partition("/")
        if name not in self.upstreams or not (
            call := self.upstreams[name][0].calls.fullmatch(slash + rest)
        ):
            raise Forbidden("Sayso's gateway forwards only model calls.")
        provider, upstream = self.upstreams[name]
        counted = not call.groupdict().get("free")
        if counted and not self._meter.take_turn():
            self.cut = self._meter.used.reached(self._meter.limits, "turns", "tokens", "cost")
            raise Forbidden("This run has reached a limit.")
        request = client().build_request(
            "POST",
            upstream.url + slash + rest,
            params=[(key, value) for key, value in parse_qsl(query) if key in ("alt", "beta")],
            headers=_passed_on(headers) | upstream.headers | {"accept-encoding": "identity"},
            content=body,
        )
        try:
            response = client().send(request, stream=True)
            if not response.is_success:
                response.read()
        except httpx.HTTPError as error:
            response = httpx.Response(
                502, text=f"It could not be reached ({type(error).__name__})."
            )
        if response.is_success:
            self.answered += counted
            self.trouble, self._failures = None, 0
            stream = (
                self._count(provider, response, len(body)) if counted else response.iter_bytes()
            )
            return Reply(
                response.status_code, _passed_on(response.headers, "content-encoding"), stream
            )
        if counted:
            self._meter.add("turns", -1)
        said = _without_keys(readable(response.content), upstream)
        if counted:
            self._note_failure(provider, response, said)
        kept = _passed_on(response.headers, "content-encoding")
        return Reply(response.status_code, kept, iter([b"" if self.cut else said.encode()]))

    def _note_failure(self, provider: Provider, response: httpx.Response, said: str) -> None:
        status = response.status_code
        # A refusal may quote part of the key, so it is not shown.
        if refuses_key(response, said):
            why = f"{provider.name} refused the worker's sign-in ({status}). "
            why += f"{provider.fix}, and restart it."
            self.trouble, self.cut = SaysoError(why), "trouble"
        elif status in _BUSY:
            after = response.headers.get("retry-after", "")
            wait = float(after) if after.isdecimal() else 0
            what = "is limiting the rate of calls" if status == 429 else "is not available"
            self.trouble = Paused(
                f"{provider.name} {what} ({status}): {shorten(said, 200)}", seconds=wait
            )
            self._failures += 1
            if wait > _SHORT_WAIT or self._failures >= _TRIES:
                self.cut = "trouble"

    def _count(self, provider: Provider, response: httpx.Response, sent: int) -> Iterator[bytes]:
        """Tokens are counted as they are reported, before the agent gets that part. A reply that
        reports none, or that the agent hangs up on first, is charged by its size."""
        fields = re.compile(rf'(?<!\\)"({"|".join(provider.usage)})":\s*(\d{{1,12}})'.encode())
        highest: dict[bytes, int] = {}
        window, size = b"", sent
        try:
            for chunk in response.iter_bytes():
                window, size = window[-64:] + chunk, size + len(chunk)
                before = sum(highest.values())
                for name, number in fields.findall(window):
                    highest[name] = max(highest.get(name, 0), int(number))
                self._meter.add("tokens", sum(highest.values()) - before)
                yield chunk
        finally:
            response.close()
            if not highest:
                self._meter.add("tokens", size // _BYTES_A_TOKEN)


def refuses_key(response: httpx.Response, said: str) -> bool:
    """Google answers a bad key with 400."""
    return response.status_code in (401, 403) or "API_KEY_INVALID" in said


def _passed_on(headers: Mapping[str, str], *dropped: str) -> dict[str, str]:
    lowered = {name.lower(): value for name, value in headers.items() if value.isascii()}
    return {
        n: v for n, v in lowered.items() if not _NOT_FORWARDED.fullmatch(n) and n not in dropped
    }


def _without_keys(text: str, upstream: Upstream) -> str:
    for value in upstream.headers.values():
        text = text.replace(value.removeprefix("Bearer "), "[hidden]")
    return text
