"""What the forms on a gate's page share: make the move, then show what came of it."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from console.accounts import signed_in
from console.pages import queue
from console.pages.views import Listing
from ledger.models import User
from sayso.errors import BadInput, Forbidden, Refused
from sayso.story import Story


class Done(NamedTuple):
    story: Story
    verb: str = ""
    """With one, the person is told what they did. The gate is named at `{}`, or else after it."""
    onward: bool = False
    """Whether the next gate is shown, and not this one."""

    @property
    def words(self) -> tuple[str, str]:
        """Those before the gate's name, and those after."""
        before, _, after = self.verb.partition(" {}")
        return before, after


def move(
    make: Callable[[int, User, QueryDict], Done],
) -> Callable[[HttpRequest, int], HttpResponse]:
    @require_POST
    @wraps(make)
    def view(request: HttpRequest, gate_id: int) -> HttpResponse:
        queue.require_gate(gate_id)
        # A malformed address must be refused before anything is recorded, and not after.
        query = Listing(request, user := signed_in(request)).query()
        try:
            done = make(gate_id, user, request.POST)
        except (BadInput, Forbidden, Refused) as error:
            typed = request.POST
            return queue.screen(request, gate_id, error.status, problem=str(error), typed=typed)
        shown = int(done.story.gate)
        if "HX-Request" in request.headers:
            after = gate_id if done.onward else None
            return queue.screen(request, shown, after=after, done=done)
        onward = f"/?{urlencode(request.GET.dict() | {'after': gate_id})}"
        return redirect(onward if done.onward else f"/gates/{shown}/{query}")

    return view
