"""A person's own sign-in and mail."""

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.http import HttpRequest, QueryDict

from console.accounts import signed_in
from console.notices import channels
from console.pages.settings.page import Context, settings_page
from ledger.models import User
from sayso.errors import BadInput


def _context(request: HttpRequest) -> Context:
    user = signed_in(request)
    return {
        "two_factor": Authenticator.objects.filter(user=user, type="totp").exists(),
        "identity": SocialAccount.objects.filter(user=user).first(),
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


page = settings_page("account", _context, mail=_mail, test=_test)
