"""`with Gate(...)`: a block of code that runs only on an approval, and reports how it went."""

import logging
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from sayso import values
from sayso.actions import Action, Brief, GateRequest
from sayso.connections import Blocking, Concurrent, Connection, finish
from sayso.errors import BadInput, SaysoError
from sayso.gates import Gates, Status
from sayso.schema import explain, field_name
from sayso.text import shorten, visible
from sayso.wire import GateView

logger = logging.getLogger("sayso")


@dataclass
class Approval:
    params: dict[str, Any]
    """What was approved, amendments included, as Python values. Act on these and no others."""
    gate: GateView
    status: Status = "succeeded"
    """What is reported if the block ends without raising."""
    detail: str = ""


class Gate:
    """Asks, waits and redeems on entry, with `with` or `async with`. It raises unless approved.

    `types` gives the types to read amended params as; by default, those of the values asked about.
    `verify` gets the approved params just before acting, and raises a SaysoError to call it off."""

    def __init__(
        self,
        kind: str,
        target: str,
        params: Mapping[str, Any] | None = None,
        *,
        summary: str | None = None,
        brief: Brief | Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        editable: Iterable[str] = (),
        types: Mapping[str, Any] | None = None,
        key: str | None = None,
        timeout: float | None = None,
        expires_in: int | None = None,
        verify: Callable[[dict[str, Any]], object] = lambda _: None,
    ) -> None:
        given = dict(params or {})
        shown = {name: values.encode(name, value) for name, value in given.items()}
        self.request = checked_request(
            action={"kind": kind, "target": target, "params": shown},
            summary=summary or shorten(f"{kind} {target}", 200),
            brief=brief,
            metadata=values.encode("metadata", metadata),
            editable=names(editable),
            expires_in=expires_in,
        )
        self.key = values.encode("key", key)
        # The caller's own objects could change while people decide.
        self._params = {name: values.copy(name, value) for name, value in given.items()}
        self._types, self._timeout, self._verify = types or {}, timeout, verify
        self._approval: Approval | None = None

    def __enter__(self) -> Approval:
        return finish(self._enter(Blocking()))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        finish(self._exit(Blocking, error))

    async def __aenter__(self) -> Approval:
        return await self._enter(Concurrent())

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._exit(Concurrent, error)

    async def _enter(self, connection: Connection) -> Approval:
        request = self.request
        async with connection:
            gates = Gates(connection, self._timeout)
            gate = await (
                gates.find(request) if self.key is None else gates.open(request, self.key)
            )
            gate = await gates.spend(
                gate, request.editable, lambda action: self._verify(self._approved(action))
            )
        self._approval = Approval(self._approved(gate.action), gate)
        return self._approval

    def _approved(self, action: Action) -> dict[str, Any]:
        params = deepcopy(self._params)
        for name, approved in action.params.items():
            if values.same(values.encode(name, params[name]), approved):
                continue
            if name not in self.request.editable:
                raise BadInput(f"A copy of `{name}` is not the value that was approved.")
            params[name] = values.decode(name, approved, self._types.get(name, type(params[name])))
        return params

    async def _exit(self, connect: type[Connection], error: BaseException | None) -> None:
        approval, self._approval = self._approval, None
        # Cut off midway, as by Ctrl-C or a cancellation, nobody knows how far the action got.
        if approval is None or not isinstance(error, Exception | None):
            return
        if error is not None:
            approval.status = "failed"
            approval.detail = shorten(f"{type(error).__name__}: {error}", 2000)
        try:
            async with connect() as connection:
                gates = Gates(connection, met=True)
                await gates.report(approval.gate.id, approval.status, approval.detail)
        except SaysoError as trouble:
            # Raising would tell the caller that an action which was done had not been.
            said = visible(str(trouble))
            logger.warning("The outcome of gate %s was not recorded. %s", approval.gate.id, said)


def checked_request(**fields: Any) -> GateRequest:
    try:
        return GateRequest.model_validate(fields)
    except ValidationError as error:
        place, message = explain(error.errors()[0])
        raise BadInput(f"{field_name(place) or 'The request'}: {message}.") from None


def names(given: Iterable[str]) -> list[str]:
    """One name may stand for a list of one."""
    return [given] if isinstance(given, str) else list(given)
