"""Changes to users and teams. Each is an entry, and one that bears on who may decide also signs a
new roster and applies it to the open gates."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import password_validation
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from ledger import assessments, grant_changes, log, policies, rosters
from ledger.models import Link, Team, User
from sayso import canonical
from sayso.errors import BadInput, NotFound
from sayso.roster import Roster
from sayso.schema import Name, checked


def find(name: str) -> User:
    name = checked(Name, name.strip().lower(), "The user's name")
    if user := User.objects.filter(username=name).first():
        return user
    raise NotFound(f"There is no user named {name}.")


def first_admin() -> User | None:
    return User.objects.filter(role=User.Role.ADMIN, is_active=True).order_by("id").first()


def add_user(
    name: str,
    role: str,
    password: str | None,
    *,
    email: str = "",
    teams: Collection[str] = (),
    actor: str,
) -> User:
    """Without a password, the user gets in by an invitation or by single sign-on."""
    user = User(username=checked(Name, name.strip().lower(), "The user's name"))
    user.password = hashed(password, user)
    with log.writing():
        if User.objects.filter(username=user.username).exists():
            raise BadInput(f"There is a user named {user.username} already.")
        _save(user, "user.added", role=role, email=email, teams=teams, actor=actor)
    return user


def change_user(
    name: str,
    *,
    role: str | None = None,
    email: str | None = None,
    teams: Collection[str] | None = None,
    active: bool | None = None,
    identity: str | None = None,
    actor: str,
) -> User:
    """Deactivating someone ends their sign-ins, links, grants and unspent approvals for good."""
    with log.writing():
        user = find(name)
        if user.is_active and active is False:
            user.sign_ins += 1
            Link.objects.filter(user=user).delete()
        user.is_active = user.is_active if active is None else active
        user.identity = user.identity if identity is None else identity
        _save(
            user,
            "user.changed",
            role=role or user.role,
            email=user.email if email is None else email,
            teams=describe(user)["teams"] if teams is None else teams,
            actor=actor,
        )
        return user


def hashed(password: str | None, user: User) -> str:
    try:
        if password is not None:
            password_validation.validate_password(password, user)
    except ValidationError as error:
        raise BadInput(" ".join(error.messages)) from None
    return make_password(password)


def describe(user: User) -> dict[str, Any]:
    """As an entry has it."""
    teams = sorted(team.name for team in user.teams.all())
    told = {"user": user.username, "role": user.role, "teams": teams, "active": user.is_active}
    return told | ({"identity": user.identity} if user.identity else {})


def _save(
    user: User, type: str, *, role: str, email: str, teams: Collection[str], actor: str
) -> None:
    stored = User.objects.filter(pk=user.pk).first()
    before = stored and (describe(stored), stored.email)
    if role not in User.Role.values:
        raise BadInput(f"The role must be one of {', '.join(User.Role.values)}.")
    user.role, user.email = role, _free_address(email, user)
    user.save()
    user.teams.set([find_team(name) for name in teams])
    if stored and stored.is_admin and not first_admin():
        raise BadInput(f"{user.username} is the only admin. Make someone else an admin first.")
    if before == (describe(user), user.email):
        return
    log.append(type, actor, data=describe(user), blobs={"email": user.email.encode()})
    if not user.may_decide:
        grant_changes.end_those_of(user, actor=actor)
    sign_roster(actor=actor)


def sign_roster(*, actor: str) -> None:
    """If it has changed."""
    if (roster := roster_of_rows()) != rosters.current().roster:
        log.append("roster.set", actor, blobs={"roster": canonical.dumps(roster.model_dump())})
        assessments.reassess_open_gates()


def _free_address(email: str, user: User) -> str:
    """Single sign-on finds a person by it, so no two may share one."""
    if email := email.strip().lower():
        try:
            validate_email(email)
        except ValidationError:
            raise BadInput(f"“{email[:300]}” is not an e-mail address.") from None
        if other := User.objects.filter(email=email).exclude(pk=user.pk).first():
            raise BadInput(f"{other.username} has that e-mail address already.")
    return email


def roster_of_rows() -> Roster:
    users = [u for u in User.objects.prefetch_related("teams", "passkeys") if u.may_decide]
    keys = {user.actor: [row.passkey for row in user.passkeys.all()] for user in users}
    signers = {entry.actor for entry in log.of_type("passkey.added")}
    restore = log.latest("ledger.restored")
    return Roster(
        people={user.actor: describe(user)["teams"] for user in users},
        passkeys={actor: theirs for actor, theirs in keys.items() if actor in signers},
        restored=restore.index if restore else 0,
    )


def find_team(name: str) -> Team:
    if team := Team.objects.filter(name=checked(Name, name, "The team's name")).first():
        return team
    raise BadInput(f"There is no team named {name}. Add it in Settings, or with `sayso team add`.")


def add_team(name: str, *, actor: str) -> Team:
    name = checked(Name, name.strip().lower(), "The team's name")
    with log.writing():
        team, new = Team.objects.get_or_create(name=name)
        if not new:
            raise BadInput(f"There is a team named {name} already.")
        log.append("team.added", actor, data={"team": name})
        return team


def remove_team(name: str, *, actor: str) -> None:
    with log.writing():
        team = find_team(name)
        if name in policies.current().policy.teams:
            raise BadInput(f"A rule names the team {name}. Change the policy first.")
        for member in team.members.all():
            others = set(describe(member)["teams"]) - {name}
            change_user(member.username, teams=others, actor=actor)
        team.delete()
        log.append("team.removed", actor, data={"team": name})
