"""The gate calls of the HTTP API, for a confined maker. It asks as its run, under a name of its
own, so that it can neither pass for Sayso nor touch the gates that Sayso opened for it."""

import os
import re
import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import parse_qs

from django.db import connection
from pydantic import BaseModel, ValidationError

from ledger import gates, records
from ledger.gates import Requester
from ledger.models import Gate
from sayso import canonical
from sayso.actions import GateRequest
from sayso.errors import BadInput, NotFound, Refused
from sayso.schema import explain, field_name
from sayso.states import UNDECIDED
from sayso.story import Story
from sayso.wire import ActionRequest, OutcomeRequest, WithdrawRequest
from workers.leases import Lease
from workers.models import Node

Body = TypeVar("Body", bound=BaseModel)
_PATH = re.compile(r"/api/v1/(?:(check|gates)|gates/(\d{1,18})(?:/(redeem|outcome|withdraw))?)")
_MOST_GATES = 20


class Desk:
    def __init__(self, lease: Lease[Node]) -> None:
        run = lease.job.run
        self._lease, self._origin = lease, run.actor
        self._maker = Requester(
            f"maker:{run.pk}", run.agent, run.owner or None, run.kinds, run.project.name
        )
        self._own = Gate.objects.filter(origin=run.actor, requester=self._maker.actor)

    def answer(
        self,
        method: str,
        path: str,
        query: str,
        key: str | None,
        body: bytes,
        open_: Callable[[], bool],
    ) -> tuple[int, BaseModel]:
        """`open_` says whether the maker is still there to be answered."""
        found = _PATH.fullmatch(path)
        if not found or (method == "GET") != bool(found[2] and not found[3]):
            raise NotFound("There is nothing at this address.")
        call, gate, actor = found[1] or found[3], found[2], self._maker.actor
        if gate and not self._own.filter(pk=gate).exists():
            raise NotFound(f"This agent has no gate {gate}.")
        if call == "check":
            action = _read(ActionRequest, body).action
            self._maker.require(action.kind)
            return 200, gates.check(action, by=self._maker)
        new = False
        if call == "gates":
            story, new = self._open(_read(GateRequest, body), key)
        elif call == "redeem":
            with self._lease.writing():
                story = gates.redeem(gate, _read(ActionRequest, body).action, actor=actor, key=key)
        elif call == "outcome":
            outcome = _read(OutcomeRequest, body)
            story = gates.report_outcome(gate, outcome.status, outcome.detail or "", actor=actor)
        elif call == "withdraw":
            detail = _read(WithdrawRequest, body or b"{}").detail
            story = gates.withdraw(gate, detail or "", actor=actor)
        else:
            story = _wait(gate, parse_qs(query).get("wait", ["0"])[0], open_)
        return 201 if new else 200, records.of(story).view(
            os.environ.get("SAYSO_URL", "").rstrip("/")
        )

    def _open(self, request: GateRequest, key: str | None) -> tuple[Story, bool]:
        self._maker.require(request.action.kind)
        with self._lease.writing():
            story, new = gates.open_gate(request, by=self._maker, key=key, origin=self._origin)
            if self._own.count() > _MOST_GATES:
                raise Refused("too_many", f"A run's maker may open {_MOST_GATES} gates.")
            return story, new


def _wait(gate: str, seconds: str, open_: Callable[[], bool]) -> Story:
    """Workers do not follow the log, and a maker holds one anyway, so this polls."""
    if not re.fullmatch(r"\d{1,3}(\.\d+)?", seconds) or float(seconds) > gates.MAX_WAIT:
        raise BadInput(f"wait: give from 0 to {gates.MAX_WAIT} seconds.")
    deadline = time.monotonic() + float(seconds)
    while (
        (story := gates.present(gate)).state in UNDECIDED
        and time.monotonic() < deadline
        and open_()
    ):
        connection.close()
        time.sleep(0.5)
    return story


def _read(model: type[Body], body: bytes) -> Body:
    try:
        return model.model_validate(canonical.strict(body))
    except ValidationError as error:
        place, message = explain(error.errors()[0])
        raise BadInput(f"{field_name(place) or 'body'}: {message}.") from None
    except ValueError as error:
        raise BadInput(f"The body is not usable JSON: {error}.") from None
