"""A person's own sign-in and mail."""

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.http import HttpRequest, QueryDict

from console import ceremonies
from console.accounts import signed_in
from console.notices import channels
from console.pages.settings.page import Context, settings_page, whole_number
from ledger import passkeys
from ledger.models import User
from sayso.errors import BadInput


def _context(request: HttpRequest) -> Context:
    user = signed_in(request)
    return {
        "two_factor": Authenticator.objects.filter(user=user, type="totp").exists(),
        "site": ceremonies.site_of(request),
        "pins": passkeys.pin_lines(User.objects.filter(pk=user.pk)),
        "can_mail": bool(settings.SAYSO_EMAIL_URL),
    }


def _mail(user: User, form: QueryDict) -> str:
    wanted = form.get("wanted") == "yes"
    User.objects.filter(pk=user.pk).update(wants_email=wanted)
    return "You will get e-mail." if wanted else "You will get no e-mail."


def _test(user: User, form: QueryDict) -> str:
    if not (settings.SAYSO_EMAIL_URL and user.email):
        raise BadInput("E-mail needs a mail server, and your address.")
    channels.send_test(user.email)
    return f"The mail server took a test message for {user.email}."


def _remove_passkey(user: User, form: QueryDict) -> str:
    passkeys.remove(user, whole_number(form, "passkey"), ceremonies.assertion(user, form))
    return "Removed the passkey. What it signed and is unspent no longer counts."


page = settings_page("account", _context, mail=_mail, test=_test, remove_passkey=_remove_passkey)
