"""Sign-in, as allauth does it: with no signing up, and with each change to it in the ledger."""

import time
from typing import Any, cast

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.internal.flows.reauthentication import raise_if_reauthentication_required
from allauth.account.signals import password_changed, password_set
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added, authenticator_removed
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.signals import social_account_added
from django.conf import settings
from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest
from django.urls import reverse

from console import failures
from ledger import links, log, passkeys, people
from ledger.models import Link, User
from sayso.errors import BadInput, Forbidden

_SIGNED_IN_AT, _FRESH_SECONDS = "signed_in_at", 600


def signed_in(request: HttpRequest) -> User:
    """Every page but those of sign-in is behind LoginRequiredMiddleware."""
    return cast(User, request.user)


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_safe_url(self, url: str) -> bool:
        try:
            return bool(super().is_safe_url(url))
        except ValueError:
            return False

    def is_reauthentication_required(self, **_: Any) -> bool:
        """Signing in is as good, and is all that someone with single sign-on alone can do."""
        if time.time() - self.request.session.get(_SIGNED_IN_AT, 0) < _FRESH_SECONDS:
            return False
        if not self.get_reauthentication_methods(self.request.user):
            raise Forbidden("To change how you sign in, sign out and in again first.")
        return True

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("settings")


class SingleSignOn(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        """A subject means nothing without its issuer, which the operator may change."""
        sociallogin.account.uid = f"{sociallogin.account.uid} at {settings.SAYSO_OIDC_ISSUER}"
        return super().populate_user(request, sociallogin, data)

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """The first time, a person is found by the address that an admin gave them."""
        connecting = sociallogin.state.get("process") == "connect"
        if sociallogin.is_existing and connecting and sociallogin.user != request.user:
            raise _refusal(request, "That identity belongs to another user.")
        if sociallogin.is_existing or connecting:
            return
        verified = [found.email.lower() for found in sociallogin.email_addresses if found.verified]
        invited = User.objects.filter(email__in=verified, is_active=True).exclude(email="")
        if not (user := invited.filter(socialaccount=None).first()):
            raise _refusal(
                request,
                "No account here is waiting for that identity. Ask an admin to add you, "
                "with the e-mail address that your provider has verified.",
            )
        sociallogin.connect(request, user)

    def on_authentication_error(self, request: HttpRequest, provider: Any, **_: Any) -> None:
        raise _refusal(request, "Single sign-on was cancelled, or failed. Try again.")

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return False

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("settings")


def _refusal(request: HttpRequest, why: str) -> Exception:
    return cast(Exception, ImmediateHttpResponse(failures.respond(request, 403, why)))


def require_fresh_sign_in(request: HttpRequest) -> None:
    """Sends the person to confirm that it is them, unless they just have."""
    raise_if_reauthentication_required(request, app="allauth.account")


def reset(name: str, *, actor: str) -> str:
    """Ends every way in that they have, and returns the secret of a link for a new password."""
    with log.writing():
        user = people.find(name)
        if not user.is_active:
            raise BadInput(f"{user.username} is deactivated.")
        user.set_unusable_password()
        user.save(update_fields=["password"])
        for model in (Authenticator, SocialAccount):
            model.objects.filter(user=user).delete()
        log.append("user.reset", actor, data={"user": user.username})
        people.change_user(name, identity="", actor=actor)
        passkeys.remove_lost(user, actor=actor)
        return links.issue(user)


def _record(user: User, what: str) -> None:
    with log.writing():
        log.append("user.secured", user.actor, data={"what": what})


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, **_: Any) -> None:
    request.session[_SIGNED_IN_AT] = time.time()


@receiver([password_changed, password_set])
def _password(user: User, **_: Any) -> None:
    _record(user, "changed their password")


@receiver([authenticator_added, authenticator_removed])
def _second_factor(signal: Any, user: User, authenticator: Any, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        _record(
            user, f"turned two-factor sign-in {'on' if signal is authenticator_added else 'off'}"
        )


@receiver(social_account_added)
def _identity(sociallogin: Any, **_: Any) -> None:
    Link.objects.filter(user=sociallogin.user).delete()
    user = sociallogin.user
    people.change_user(user.username, identity=sociallogin.account.uid, actor=user.actor)
