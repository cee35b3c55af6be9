"""A passkey in software, for the cases that a browser will not produce."""

import json
import secrets
from hashlib import sha256

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils import timezone
from fido2 import cbor
from fido2.cose import ES256

from ledger import passkeys, people
from sayso.passkeys import Assertion, Challenge, Passkey, PasskeyNeeded, encode

PRESENT, VERIFIED = 1, 4


class SoftKey:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = encode(cbor.encode(ES256.from_cryptography_key(self._key.public_key())))
        self.passkey = Passkey(id=secrets.token_urlsafe(8), key=public, site="localhost")

    def enrol(self, name, **options):
        passkeys.enrol(people.find(name), self.passkey, **options)
        return self

    def answer(self, challenge, flags=PRESENT | VERIFIED, site="localhost", **browser):
        said = {"type": "webauthn.get", "challenge": challenge, "origin": "http://localhost"}
        client = json.dumps(said | browser).encode()
        device = sha256(site.encode()).digest() + bytes([flags, 0, 0, 0, 1])
        signature = self._key.sign(device + sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return [encode(part) for part in (device, client, signature)]

    def sign(self, statements, **options):
        challenge = Challenge(nonce=secrets.token_hex(8), at=timezone.now(), statements=statements)
        names = ("authenticator_data", "client_data", "signature")
        answer = self.answer(encode(challenge.digest), **options)
        return Assertion(**dict(challenge), **dict(zip(names, answer, strict=True)))

    def assertion_for(self, act, *arguments, signing=None, **fields):
        try:
            act(*arguments, **fields)
        except PasskeyNeeded as needed:
            return self.sign(needed.statements, **signing or {})
        raise AssertionError("No signature was asked for.")

    def does(self, act, *arguments, signing=None, **fields):
        """Asks, signs what is asked for, and asks again."""
        assertion = self.assertion_for(act, *arguments, signing=signing, **fields)
        return act(*arguments, **fields, assertion=assertion)
