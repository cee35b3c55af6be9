"""Agents and their tokens."""

from django.db.models import Prefetch
from django.http import HttpRequest, QueryDict
from django.utils import timezone

from console.pages.settings.page import Context, for_admins, settings_page, whole_number
from ledger import agents, people
from ledger.models import Agent, Token, User
from sayso.errors import Forbidden


def _context(request: HttpRequest) -> Context:
    live = Prefetch("tokens", Token.objects.exclude(ends_at__lte=timezone.now()).order_by("id"))
    return {
        "agents": Agent.objects.select_related("owner").prefetch_related(live).order_by("name"),
        "owners": User.objects.filter(is_active=True).order_by("username"),
    }


def _fields(form: QueryDict) -> tuple[str, User, list[str]]:
    kinds = form.get("kinds", "").replace(",", " ").split()
    return form.get("name", "").strip(), people.find(form.get("owner", "")), kinds


def _theirs(user: User, form: QueryDict) -> str:
    agent = agents.find(form.get("name", ""))
    if not (user.is_admin or (agent.owner == user and user.may_decide)):
        raise Forbidden("Only an admin, or an approver who owns it, can change an agent's tokens.")
    return agent.name


@for_admins
def _add(admin: User, form: QueryDict) -> Context:
    token = agents.add_agent(*_fields(form), watcher="watcher" in form, actor=admin.actor)
    return {"said": "Give the agent this as SAYSO_TOKEN. It is not shown again.", "secret": token}


@for_admins
def _change(admin: User, form: QueryDict) -> str:
    agents.change_agent(*_fields(form), actor=admin.actor)
    return "Saved the agent."


def _rotate(user: User, form: QueryDict) -> Context:
    said = "This is its new token, and is not shown again. Any old one works for one more hour."
    return {"said": said, "secret": agents.rotate(_theirs(user, form), actor=user.actor)}


def _revoke(user: User, form: QueryDict) -> str:
    agents.revoke(_theirs(user, form), whole_number(form, "token"), actor=user.actor)
    return "That token no longer works."


page = settings_page("agents", _context, add=_add, change=_change, rotate=_rotate, revoke=_revoke)
