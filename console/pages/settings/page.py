"""What the settings pages share. Everyone can read them, and a form's `do` names its action."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from console.accounts import signed_in
from ledger.models import User
from sayso.errors import BadInput, Forbidden, NotFound, Refused

Context = dict[str, Any]
Action = Callable[[User, QueryDict], str | Context]
"""It returns what to tell the person, or more for the page to show."""
_TABS = ("account", "people", "agents", "policy", "grants", "notifications")


def settings_page(
    name: str, context: Callable[[HttpRequest], Context], **actions: Action
) -> Callable[[HttpRequest], HttpResponse]:
    @require_http_methods(["GET", "HEAD", "POST"])
    def view(request: HttpRequest) -> HttpResponse:
        result: str | Context = {}
        status = 200
        if request.method == "POST":
            try:
                if (action := actions.get(request.POST.get("do", ""))) is None:
                    raise BadInput("This form names no action.")
                result = action(signed_in(request), request.POST)
            except (BadInput, Forbidden, NotFound, Refused) as error:
                result, status = {"problem": str(error), "typed": request.POST}, error.status
            signed_in(request).refresh_from_db()
        shown = context(request) | ({"said": result} if isinstance(result, str) else result)
        shown |= {"section": "settings", "tab": name, "tabs": _TABS}
        return render(request, f"settings/{name}.html", shown, status=status)

    return view


def for_admins(action: Action) -> Action:
    @wraps(action)
    def guarded(user: User, form: QueryDict) -> str | Context:
        if not user.is_admin:
            raise Forbidden("Only an admin can change this.")
        return action(user, form)

    return guarded


def whole_number(form: QueryDict, name: str) -> int:
    if not ((text := form.get(name, "").strip()).isdecimal() and len(text) < 19):
        raise BadInput(f"`{name}` must be a whole number.")
    return int(text)
