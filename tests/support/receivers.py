"""The far ends of notices, on loopback: an HTTP server, and a mail server that needs TLS."""

import email.policy
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support import services


@contextmanager
def serving(handler, host="127.0.0.1"):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer((host, 0), handler) as server:
        server.address = f"{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def http():
    """`.heard` has each path, headers and body. `/slow` answers only once `.release` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.heard.append((self.path, dict(self.headers), body))
            if self.path == "/slow":
                server.release.wait(60)
            self.send_response(server.status)
            self.end_headers()

    with serving(Handler) as server:
        server.heard, server.status, server.release = [], 200, threading.Event()
        try:
            yield server
        finally:
            server.release.set()


@contextmanager
def smtp(folder):
    """Yields its URL, the certificate to trust, and the list of messages."""
    key, certificate, messages = folder / "mail.key", folder / "mail.pem", []
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=mail"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    port = services.free_port()
    server = Controller(
        Handler(),
        "127.0.0.1",
        port,
        ready_timeout=60,
        tls_context=tls,
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"p@ss"),
    )
    server.start()
    try:
        yield f"smtp://sayso:p%40ss@127.0.0.1:{port}", certificate, messages
    finally:
        server.stop()
