"""Users, invitations and teams."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.http import HttpRequest, QueryDict

from console import accounts
from console.pages.settings.page import Context, for_admins, settings_page
from ledger import links, log, people
from ledger.models import Team, User
from sayso.errors import BadInput
from sayso.text import count


def _context(request: HttpRequest) -> Context:
    return {
        "users": User.objects.prefetch_related("teams", "passkeys").order_by(
            "-is_active", "username"
        ),
        "teams": Team.objects.prefetch_related("members").order_by("name"),
        "roles": User.Role.values,
        "two_factor": {*Authenticator.objects.filter(type="totp").values_list("user", flat=True)},
    }


def _fields(form: QueryDict) -> dict[str, Any]:
    return {"email": form.get("email", ""), "teams": form.getlist("teams")}


def _link(name: str, secret: str) -> Context:
    said = f"Send {name} this link yourself. It works once, for {count(links.LIFE.days, 'day')}."
    return {"said": said, "link": secret}


@for_admins
def _invite(admin: User, form: QueryDict) -> Context:
    with log.writing():
        name, role = form.get("name", ""), form.get("role", "")
        user = people.add_user(name, role, None, **_fields(form), actor=admin.actor)
        return _link(user.username, links.issue(user))


@for_admins
def _change(admin: User, form: QueryDict) -> str:
    name, role = form.get("name", ""), form.get("role")
    return f"Saved {people.change_user(name, role=role, **_fields(form), actor=admin.actor)}."


def _another(admin: User, form: QueryDict) -> str:
    if (name := people.find(form.get("name", "")).username) == admin.username:
        raise BadInput("That would lock you out. Ask another admin.")
    return name


@for_admins
def _deactivate(admin: User, form: QueryDict) -> str:
    user = people.change_user(_another(admin, form), active=False, actor=admin.actor)
    agents = user.agent_set.count()
    stopped = f" Give their {count(agents, 'agent')} another owner, under Agents." * bool(agents)
    return f"{user} is signed out, and their unspent approvals and grants are void.{stopped}"


@for_admins
def _reactivate(admin: User, form: QueryDict) -> str:
    return f"{people.change_user(form.get('name', ''), active=True, actor=admin.actor)} is back."


@for_admins
def _reset(admin: User, form: QueryDict) -> Context:
    return _link(name := _another(admin, form), accounts.reset(name, actor=admin.actor))


@for_admins
def _add_team(admin: User, form: QueryDict) -> str:
    people.add_team(form.get("team", ""), actor=admin.actor)
    return "Added the team. Edit a person to put them in it."


@for_admins
def _remove_team(admin: User, form: QueryDict) -> str:
    people.remove_team(form.get("team", ""), actor=admin.actor)
    return "Removed the team."


page = settings_page(
    "people",
    _context,
    invite=_invite,
    change=_change,
    deactivate=_deactivate,
    reactivate=_reactivate,
    reset=_reset,
    add_team=_add_team,
    remove_team=_remove_team,
)
