"""One-time links: for the first admin, for an invitation, and for someone who is locked out."""

import secrets
from datetime import timedelta

from django.utils import timezone

from ledger import log, people, signing
from ledger.models import Link, User
from sayso import canonical
from sayso.errors import NotFound

LIFE = timedelta(days=3)


def issue(user: User | None, *, direct: bool = False) -> str:
    """A secret that replaces any earlier one for that user. A `direct` one asks for no password."""
    secret = secrets.token_urlsafe(32)
    with log.writing():
        Link.objects.filter(user=user).delete()
        Link.objects.create(
            digest=canonical.digest(secret.encode()),
            user=user,
            direct=direct,
            expires_at=timezone.now() + LIFE,
        )
    return secret


def find(secret: str) -> Link:
    link = Link.objects.filter(
        digest=canonical.digest(secret.encode()), expires_at__gt=timezone.now()
    ).first()
    if link is None or not (link.user.is_active if link.user else not people.first_admin()):
        raise NotFound("This link has been used, or has expired.")
    return link


def use(secret: str, name: str = "", password: str = "") -> User:
    """The link's user, with this password. Without a user, the first admin, with this name."""
    invited = find(secret)
    # Hashing is slow, so it is done before other writers are held up.
    hashed = people.hashed(password, invited.user) if invited.user and not invited.direct else None
    with log.writing():
        link = find(secret)
        link.delete()
        if (user := link.user) is None:
            return people.add_user(name, User.Role.ADMIN, password, actor=signing.OPERATOR)
        if hashed:
            user.password = hashed
            user.save(update_fields=["password"])
            log.append("user.joined", user.actor, data={"user": user.username})
        return user
