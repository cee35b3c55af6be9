"""Forwards model calls with the real key, and counts them. The agent's own word is never taken."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import parse_qsl

import httpx

from sayso.errors import BadInput, Forbidden, SaysoError
from sayso.text import readable, shorten
from workers.gateway.providers import Provider, Upstream
from workers.supervision import Meter, Paused

_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|upgrade|expect|transfer-encoding|content-length|accept-encoding"
    r"|proxy-.*|(set-)?cookie|authorization|x-api-key|x-goog-api-key|chatgpt-account-id"
)
_BUSY = (408, 429, 500, 502, 503, 504, 529)
_UNPAID = re.compile(r"insufficient_quota|credit balance|billing_error")
# A stream that began with 200 can still end in one of these.
_STREAM_ERROR = re.compile(rb"(?:^|\n)event: ?(?:error|response\.failed)\r?\n")
_PASSING = re.compile(r"overloaded|rate_limit|server_error|api_error|slow_down")
# A CLI rides out a short outage by itself, and keeps its context that way.
_SHORT_WAIT, _SHORT_OUTAGE = 30, 120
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
        self._failing_since: float | None = None

    def forward(self, path: str, query: str, headers: Mapping[str, str], body: bytes) -> Reply:
        name, slash, rest = path.removeprefix("/").partition("/")
        if name not in self.upstreams or not (
            call := self.upstreams[name][0].calls.fullmatch(slash + rest)
        ):
            raise Forbidden("Sayso's gateway forwards only model calls.")
        provider, upstream = self.upstreams[name]
        counted = not call.groupdict().get("free")
        if counted and not self.cut and not self._meter.take_turn():
            self.cut = self._meter.used.reached(self._meter.limits, "turns", "tokens", "cost")
        self._refuse_if_cut()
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
        kept = _passed_on(response.headers, "content-encoding")
        if response.is_success:
            stream = (
                self._count(provider, response, len(body)) if counted else response.iter_bytes()
            )
            return Reply(response.status_code, kept, stream)
        said = _without_keys(readable(response.content), upstream)
        if counted:
            self._meter.add("turns", -1)
            self._note_failure(provider, response, said)
        self._refuse_if_cut()
        return Reply(response.status_code, kept, iter([said.encode()]))

    def _refuse_if_cut(self) -> None:
        """With a status that no CLI retries, so that it ends by itself and reports its cost."""
        if self.cut:
            raise BadInput("Sayso has ended this agent's turn.")

    def _note_failure(self, provider: Provider, response: httpx.Response, said: str) -> None:
        status, name = response.status_code, provider.name
        if self.cut:
            return
        if status == 402 or _UNPAID.search(said):
            why = f"{name} will not answer until its account is paid: {shorten(said, 200)}"
            self.trouble, self.cut = SaysoError(why), "trouble"
        elif refuses_key(response, said):
            # A refusal may quote part of the key, so it is not shown.
            why = f"{name} refused the worker's sign-in ({status}). {provider.fix}, and restart it."
            self.trouble, self.cut = SaysoError(why), "trouble"
        elif status in _BUSY or (response.is_success and _PASSING.search(said)):
            after = response.headers.get("retry-after", "")
            wait = float(after) if after.isdecimal() else 0
            limited = status == 429 or "rate_limit" in said
            what = "is limiting the rate of calls" if limited else "is not available"
            why = f"{name} {what} ({status}): {shorten(said, 200)}"
            self.trouble = Paused(why, seconds=wait, progressed=self.answered > 0)
            self._failing_since = self._failing_since or time.monotonic()
            if wait > _SHORT_WAIT or time.monotonic() - self._failing_since > _SHORT_OUTAGE:
                self.cut = "trouble"

    def _count(self, provider: Provider, response: httpx.Response, sent: int) -> Iterator[bytes]:
        """Tokens are counted as they are reported, before the agent gets that part. A reply that
        reports none, or that the agent hangs up on first, is charged by its size."""
        fields = re.compile(rf'(?<!\\)"({"|".join(provider.usage)})":\s*(\d{{1,12}})'.encode())
        highest: dict[bytes, int] = {}
        window, size, error = b"", sent, b""
        self.answered += 1
        if not self.cut:
            self.trouble = None
        try:
            for chunk in response.iter_bytes():
                window, size = window[-64:] + chunk, size + len(chunk)
                before = sum(highest.values())
                for name, number in fields.findall(window):
                    highest[name] = max(highest.get(name, 0), int(number))
                self._meter.add("tokens", sum(highest.values()) - before)
                found = _STREAM_ERROR.search(window)
                if error or found:
                    error = error + chunk if error else window[found.start() :] if found else b""
                    self._note_failure(provider, response, _error_in(error))
                yield chunk
        except httpx.HTTPError:
            error = b"server_error: the reply broke off"
            self._note_failure(provider, response, readable(error))
        finally:
            response.close()
            if error and not highest:
                self._meter.add("turns", -1)
            elif not highest:
                self._meter.add("tokens", size // _BYTES_A_TOKEN)
            self.answered -= bool(error)
            self._failing_since = self._failing_since if error else None


def _error_in(event: bytes) -> str:
    """A failed response repeats the request before it says what went wrong."""
    return readable(event[max(event.rfind(b'"error":'), 0) :][:2000])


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
