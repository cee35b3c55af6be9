"""The two exchanges with a browser's passkey: making one, and signing with it.

A view that needs a signature raises PasskeyNeeded. The answer is a form that holds all that was
posted, and a challenge; the browser adds the signature and posts it to the same address again.
"""

import json
import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils import timezone
from django_htmx.http import reswap, retarget
from fido2 import cbor
from fido2.server import Fido2Server, reject_cross_origin
from fido2.webauthn import (
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialType,
    PublicKeyCredentialUserEntity,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from console.accounts import signed_in
from ledger.models import User
from sayso import passkeys
from sayso.errors import BadInput
from sayso.passkeys import LIFE, Assertion, Challenge, Passkey

_ENROLLING = "enrolling"
_ALGORITHMS = (-7, -8, -257)


def site_of(request: HttpRequest) -> str | None:
    """The name that a passkey made on this page would work at. Browsers refuse an IP address."""
    host = urlsplit(f"//{request.get_host()}").hostname or ""
    with suppress(ValueError):
        ip_address(host)
        return None
    return host if request.is_secure() or host == "localhost" else None


def ask(request: HttpRequest, statements: list[str]) -> HttpResponse:
    user, site = signed_in(request), site_of(request)
    challenge = Challenge(nonce=secrets.token_urlsafe(24), at=timezone.now(), statements=statements)
    origin = request.build_absolute_uri("/").rstrip("/")
    cache.set(_slot(user, challenge.nonce), (challenge, origin), LIFE.total_seconds())
    keys = list(user.passkeys.all())
    options = {
        "challenge": passkeys.encode(challenge.digest),
        "rpId": site,
        "userVerification": "required",
        "allowCredentials": [{"type": "public-key", "id": key.credential} for key in keys],
    }
    context = {
        "options": json.dumps(options),
        "nonce": challenge.nonce,
        "count": len(statements),
        "elsewhere": None if any(key.site == site for key in keys) else keys[0].site,
        "fields": [
            (name, value)
            for name, values in request.POST.lists()
            for value in values
            if name not in ("nonce", "answer")
        ],
    }
    if "HX-Request" not in request.headers:
        return render(request, "passkeys/page.html", context, status=428)
    response = render(request, "passkeys/dialog.html", context, status=428)
    return reswap(retarget(response, "body"), "beforeend")


def assertion(user: User, form: QueryDict) -> Assertion | None:
    """The signature that a form carries, if any. Its challenge is spent by this call."""
    if "nonce" not in form:
        return None
    slot = _slot(user, form.get("nonce", ""))
    if not ((issued := cache.get(slot)) and cache.delete(slot)):
        raise BadInput("That passkey request was used already, or is too old. Try again.")
    challenge, origin = issued
    try:
        answer = json.loads(form.get("answer", ""))["response"]
        if json.loads(passkeys.decode(answer["clientDataJSON"]))["origin"] != origin:
            raise ValueError(origin)
        return Assertion(
            **dict(challenge),
            authenticator_data=answer["authenticatorData"],
            client_data=answer["clientDataJSON"],
            signature=answer["signature"],
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput("The passkey's answer is malformed, or is for another address.") from None


def _slot(user: User, nonce: str) -> str:
    return f"passkey:{user.pk}:{passkeys.statement(nonce=nonce[:100])}"


def _server(request: HttpRequest) -> Fido2Server:
    if (site := site_of(request)) is None:
        raise BadInput("Passkeys work only over HTTPS or at localhost, and not at an IP address.")
    here = request.build_absolute_uri("/").rstrip("/")
    return Fido2Server(
        PublicKeyCredentialRpEntity(name="Sayso", id=site),
        verify_origin=lambda origin: origin == here,
        verify_top_origin=reject_cross_origin,
        allowed_algorithms=_ALGORITHMS,
    )


def begin_enrolment(request: HttpRequest) -> str:
    """The options for the browser, as JSON."""
    user, kind = signed_in(request), PublicKeyCredentialType.PUBLIC_KEY
    options, request.session[_ENROLLING] = _server(request).register_begin(
        PublicKeyCredentialUserEntity(
            # A new one each time, or an authenticator would overwrite a passkey of another Sayso.
            id=secrets.token_bytes(16),
            name=user.username,
            display_name=user.username,
        ),
        credentials=[
            PublicKeyCredentialDescriptor(type=kind, id=passkeys.decode(key.credential))
            for key in user.passkeys.all()
        ],
        resident_key_requirement=ResidentKeyRequirement.PREFERRED,
        user_verification=UserVerificationRequirement.REQUIRED,
    )
    return json.dumps(dict(options.public_key))


def created(request: HttpRequest) -> Passkey:
    server = _server(request)
    try:
        answer = json.loads(request.POST["created"])
        made = server.register_complete(request.session[_ENROLLING], answer).credential_data
        assert made
        key = passkeys.encode(cbor.encode(made.public_key))
    except (ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
        raise BadInput(f"The passkey was not taken: {error}") from None
    return Passkey(id=passkeys.encode(made.credential_id), key=key, site=server.rp.id or "")
