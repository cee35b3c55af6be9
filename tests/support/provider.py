"""A mock OpenID provider. It signs in as `.subject` without asking, and insists on PKCE."""

import base64
import hashlib
import json
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import receivers

CLIENT, SECRET = "sayso", "client-secret"
_KEY = ec.generate_private_key(ec.SECP256R1())
_CLAIMS = {
    "b-1": {"email": "Ben@example.com", "email_verified": True},
    "b-2": {"email": "ben@example.com", "email_verified": True},
    "unproven": {"email": "cy@example.com", "email_verified": False},
    "stranger": {"email": "x@example.com", "email_verified": True},
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        issuer = f"http://{server.address}"
        if url.path == "/authorize":
            server.asked = asked = dict(parse_qsl(url.query))
            back = f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
            self._answer({}, 302, Location=back)
        elif url.path == "/userinfo":
            self._answer({"sub": server.subject, **_CLAIMS[server.subject]})
        else:
            names = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            ends = {f"{name}_endpoint": f"{issuer}/{path}" for name, path in names.items()}
            self._answer({"issuer": issuer, "jwks_uri": f"{issuer}/keys", **ends})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        expected = self.server.asked["code_challenge"], SECRET
        assert (proof.decode().rstrip("="), form["client_secret"]) == expected
        claims = {"iss": f"http://{self.server.address}", "aud": CLIENT, "exp": time.time() + 600}
        token = jwt.encode(claims | {"sub": self.server.subject}, _KEY, "ES256")
        self._answer({"access_token": "a", "token_type": "Bearer", "id_token": token})

    def _answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def serve():
    return receivers.serving(_Handler)
