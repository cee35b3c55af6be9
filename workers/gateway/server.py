"""Serves one sandbox. The launcher opens a port on the sandbox's own loopback and hands the
listening socket out, so the sandbox needs no route, and the host no open port."""

import logging
import selectors
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import httpx
from django.db import connection
from pydantic import BaseModel

from sayso.errors import BadInput, Forbidden, SaysoError
from sayso.text import visible
from sayso.wire import Problem
from workers.gateway.desk import Desk
from workers.gateway.relay import Relay, Reply
from workers.hosts import Blocked, Hosts

PORT = 47200
URL = f"http://127.0.0.1:{PORT}"
_MOST_CONNECTIONS = 256
_MAX_BODY = 40_000_000
logger = logging.getLogger(__name__)


@dataclass
class Gateway:
    role: str
    listed: Sequence[str]
    hosts: Hosts
    relay: Relay | None = None
    desk: Desk | None = None
    open: bool = False

    def __post_init__(self) -> None:
        # Only so many requests at once may hold a body in memory, or use the database.
        self.calls, self.asks = threading.Semaphore(32), threading.Semaphore(24)

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Yields the descriptor down which the launcher sends the listening socket."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.open = True
            thread = threading.Thread(target=self._accept, args=[ours], daemon=True)
            thread.start()
            try:
                yield theirs.fileno()
            finally:
                self.open = False
                theirs.shutdown(socket.SHUT_RDWR)
                thread.join()

    def _accept(self, channel: socket.socket) -> None:
        descriptors = socket.recv_fds(channel, 1, 1)[1]
        if not descriptors:
            return
        room = threading.Semaphore(_MOST_CONNECTIONS)
        with socket.socket(fileno=descriptors[0]) as listener, selectors.DefaultSelector() as ready:
            ready.register(listener, selectors.EVENT_READ)
            ready.register(channel, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in ready.select()):
                if room.acquire(timeout=0.1):
                    client = listener.accept()[0]
                    threading.Thread(target=self._serve, args=[client, room], daemon=True).start()

    def _serve(self, client: socket.socket, room: threading.Semaphore) -> None:
        try:
            with client, suppress(OSError, httpx.HTTPError):
                _Handler(client, ("sandbox", 0), self)  # type: ignore[arg-type]
        except Exception as error:
            if self.open:
                logger.warning("The gateway dropped a request: %r", error)
        finally:
            connection.close()
            room.release()


class _Handler(BaseHTTPRequestHandler):
    """One request to a connection. Unbuffered, so that what follows a CONNECT is not swallowed."""

    rbufsize = 0
    server: Gateway  # type: ignore[assignment]

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def _handle(self) -> None:
        try:
            if self.command == "CONNECT":
                self._tunnel(f"//{self.path}", b"")
            elif self.path.startswith("/") or self.path.startswith(f"{URL}/"):
                with self.server.asks if "/api/" in self.path else self.server.calls:
                    self._send(self._answer(self.path.removeprefix(URL)))
            else:
                self._tunnel(self.path, self._request_head())
        except SaysoError as error:
            problem = Problem.of(error.status, str(error), error.cause)
            self._send(_json(error.status, problem, "application/problem+json"))

    do_CONNECT = do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def _answer(self, target: str) -> Reply:
        gateway = self.server
        path, _, query = target.partition("?")
        body = self._read_body()
        if not gateway.open:
            raise Forbidden("The sandbox has ended.")
        if gateway.desk and path.startswith("/api/"):
            key = self.headers.get("Idempotency-Key")
            return _json(
                *gateway.desk.answer(self.command, path, query, key, body, lambda: gateway.open)
            )
        if gateway.relay and self.command == "POST":
            return gateway.relay.forward(path, query, dict(self.headers.items()), body)
        raise Forbidden(f"Sayso's gateway does not offer this to the {gateway.role}.")

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal() or int(length) > _MAX_BODY:
            raise BadInput("Send a Content-Length, of at most 40 MB.")
        with self.connection.makefile("rb") as stream:
            return bytes(stream.read(int(length)))

    def _send(self, reply: Reply, phrase: str | None = None) -> None:
        self.send_response_only(reply.status, phrase)
        for name, value in {**reply.headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in reply.body:
            self.wfile.write(chunk)

    def _request_head(self) -> bytes:
        """A plain HTTP request, as its own server expects it."""
        path = "/" + "".join(self.path.split("/", 3)[3:])
        dropped = ("connection", "proxy-connection", "proxy-authorization")
        lines = [f"{n}: {v}" for n, v in self.headers.items() if n.lower() not in dropped]
        head = [
            f"{self.command} {path} {self.request_version}",
            *lines,
            "Connection: close",
            "",
            "",
        ]
        return "\r\n".join(head).encode("latin-1")

    def _tunnel(self, url: str, head: bytes) -> None:
        gateway = self.server
        try:
            address = urlsplit(url)
            host, port = address.hostname or "", address.port or 80
        except ValueError:
            raise BadInput("That is not a host and a port.") from None
        try:
            upstream = gateway.hosts.connect(host, port, listed=gateway.listed, role=gateway.role)
        except (Blocked, OSError) as error:
            # Of a refused CONNECT, most clients show only the status line.
            said = visible(str(error)).encode("ascii", "replace")[:500]
            status = 403 if isinstance(error, Blocked) else 502
            self._send(Reply(status, {}, iter([said + b"\n"])), said.decode())
            return
        connection.close()
        with upstream:
            upstream.settimeout(None)
            upstream.sendall(head)
            if not head:
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            threading.Thread(target=_pour, args=[self.connection, upstream], daemon=True).start()
            _pour(upstream, self.connection)


def _pour(source: socket.socket, sink: socket.socket) -> None:
    """When either side is done, so is the tunnel: none outlives its sandbox."""
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _json(status: int, body: BaseModel, content_type: str = "application/json") -> Reply:
    return Reply(status, {"content-type": content_type}, iter([body.model_dump_json().encode()]))
