"""Users, and the one-time links that let the first of them in."""

import secrets
from datetime import timedelta

from django.contrib.auth import password_validation
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.utils import timezone

from ledger import log, signing
from ledger.models import Link, User
from sayso import canonical
from sayso.errors import BadInput, NotFound
from sayso.schema import Name, checked

_LINK_LIFE = timedelta(hours=24)


def add_user(name: str, role: str, password: str | None, *, actor: str) -> User:
    """Without a password, the user can sign in only by a link."""
    user = User(username=checked(Name, name.strip().lower(), "The user's name"), role=role)
    if password is not None:
        try:
            password_validation.validate_password(password, user)
        except ValidationError as error:
            raise BadInput(" ".join(error.messages)) from None
    user.password = make_password(password)
    with log.writing():
        if User.objects.filter(username=user.username).exists():
            raise BadInput(f"There is a user named {user.username} already.")
        user.save()
        data = {"user": user.username, "role": role}
        log.append("user.added", actor, data=data)
    return user


def first_admin() -> User | None:
    return User.objects.filter(role=User.Role.ADMIN).order_by("id").first()


def issue_link(user: User | None) -> str:
    """A secret that replaces any earlier one of its kind."""
    secret = secrets.token_urlsafe(32)
    with log.writing():
        Link.objects.filter(user=user).delete()
        Link.objects.create(
            digest=canonical.digest(secret.encode()),
            user=user,
            expires_at=timezone.now() + _LINK_LIFE,
        )
    return secret


def find_link(secret: str) -> Link:
    link = Link.objects.filter(
        digest=canonical.digest(secret.encode()), expires_at__gt=timezone.now()
    ).first()
    if link is None or (link.user is None and first_admin()):
        raise NotFound("This link has been used, or has expired.")
    return link


def use_link(secret: str, name: str = "", password: str = "") -> User:
    """The link's user, or else the first admin, created with this name and password."""
    with log.writing():
        link = find_link(secret)
        user = link.user or add_user(name, User.Role.ADMIN, password, actor=signing.OPERATOR)
        link.delete()
        return user
