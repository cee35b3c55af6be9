"""An agent's side of a gate: find it, wait, redeem, report. Every way in goes through here."""

import inspect
import json
import logging
import math
import secrets
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Literal, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel

from sayso import canonical, config
from sayso.actions import Action, GateRequest
from sayso.connections import WAIT, Connection
from sayso.errors import (
    AlreadyDone,
    Denied,
    NoServer,
    NotApproved,
    OutcomeUnknown,
    Refused,
    Rejected,
    SaysoError,
    StillPending,
    Stopped,
)
from sayso.states import OPEN, REDEEMABLE, REFUSED, UNDECIDED
from sayso.text import visible
from sayso.wire import ActionRequest, GateView, OutcomeRequest, Precedent, WithdrawRequest

Reply = TypeVar("Reply")
Status = Literal["succeeded", "failed"]
logger = logging.getLogger("sayso")
# A server that has never answered is more likely absent than restarting.
_FIRST_PATIENCE = 5


class Gates:
    """Every call here is safe to repeat, so each is retried while the server is away."""

    def __init__(
        self, connection: Connection, timeout: float | None = None, *, met: bool = False
    ) -> None:
        """`timeout` bounds all waits together. `met` says that the server has answered before."""
        self._connection = connection
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._met = met

    def through(self, connection: Connection) -> "Gates":
        """Under the same deadline."""
        return Gates(connection, self._deadline - time.monotonic(), met=self._met)

    async def precedents(self, kind: str = "", target: str = "") -> list[Precedent]:
        query = urlencode({"kind": kind, "target": target})
        return await self._call(list[Precedent], "GET", f"/precedents?{query}")

    async def get(self, number: int | str, wait: float = 0) -> GateView:
        return await self._call(GateView, "GET", f"/gates/{int(number)}?wait={wait:.3f}")

    async def withdraw(self, number: int | str, detail: str = "") -> GateView:
        body = WithdrawRequest(detail=_sendable(detail))
        return await self._call(GateView, "POST", f"/gates/{int(number)}/withdraw", body)

    async def report(self, number: int | str, status: Status, detail: str = "") -> GateView:
        body = OutcomeRequest(status=status, detail=_sendable(detail))
        return await self._call(GateView, "POST", f"/gates/{int(number)}/outcome", body)

    async def open(self, request: GateRequest, key: str | None = None) -> GateView:
        """With no key, the server gives this agent's identical open gate, or else a new one."""
        return (await self._open(request, key))[0]

    async def find(self, request: GateRequest) -> GateView:
        """The gate that an earlier process left unfinished for this request, or else a new one.

        Each gate's key names the finished gate before it. So whoever makes the same request walks
        the same chain to the same gate, with nothing kept on the agent's side."""
        digest = request.action.digest
        series = canonical.dumps([digest, request.metadata, request.editable]).decode()
        # Only a short cut, which saves walking a long chain from its start.
        newest = await self._call(list[GateView], "GET", f"/gates?digest={digest}&limit=1")
        ours = (digest, request.metadata, request.editable)
        known = [gate for gate in newest if (gate.digest, gate.metadata, gate.editable) == ours]
        if known:
            gate, new = await self._latest(known[0], request.editable), False
        else:
            gate, new = await self._open(request, series)
        seen: set[str] = set()
        while _is_finished(gate) and not new and gate.id not in seen:
            seen.add(gate.id)
            gate, new = await self._open(request, f"{series} after {gate.id}")
        return gate

    async def wait(self, gate: GateView, editable: list[str] | None) -> GateView:
        """The gate, or its amended successor, once it is decided or the time is up.

        An amendment to anything but `editable` is an error. None leaves that to the server."""
        editable = list(gate.action.params) if editable is None else editable
        gate, told = await self._latest(gate, editable), None
        while gate.state in UNDECIDED and (left := self._deadline - time.monotonic()) > 0:
            if told != gate.id:
                logger.warning("Waiting for a decision at %s", visible(gate.url))
                told = gate.id
            gate = await self._latest(await self._again(gate, min(left, WAIT)), editable)
        return gate

    async def redeem(self, gate: GateView, action: Action) -> GateView:
        # The key lives only in this call, so that no other call can be given the same answer.
        path, body = f"/gates/{int(gate.id)}/redeem", ActionRequest(action=action)
        spent = await self._call(GateView, "POST", path, body, secrets.token_hex(16))
        if (spent.id, spent.state, spent.action.digest) != (gate.id, "redeemed", action.digest):
            raise self._odd("something other than this redemption")
        return spent

    async def spend(
        self, gate: GateView, editable: list[str], verify: Callable[[Action], object]
    ) -> GateView:
        """Waits, and returns only if the caller may now do the returned gate's action, once.

        `verify` raises a SaysoError if that action is no longer what the caller would do."""
        while True:
            gate = await self.wait(gate, editable)
            if gate.state not in REDEEMABLE:
                raise refusal(gate)
            try:
                await _settled(verify(gate.action))
            except SaysoError as error:
                raise _not_run(error, await self.withdraw(gate.id, str(error))) from None
            try:
                gate = await self.redeem(gate, gate.action)
                break
            except Refused as error:
                # A stricter policy, a revocation or another call came first.
                gate = await self._latest(await self._again(gate), editable)
                if gate.state in REDEEMABLE:
                    raise _not_run(error, gate) from None
        try:
            # Redeeming can take minutes while the server is away.
            await _settled(verify(gate.action))
        except SaysoError as error:
            raise _not_run(
                error, await self.report(gate.id, "failed", f"Not run. {error}")
            ) from None
        return gate

    async def _open(self, request: GateRequest, key: str | None) -> tuple[GateView, bool]:
        """The gate as it now stands, and whether this call opened it."""
        hashed = None if key is None else canonical.digest(json.dumps(key).encode())
        gate = await self._call(GateView, "POST", "/gates", request, hashed)
        new = self._connection.last_status == HTTPStatus.CREATED
        if gate.action.digest != request.action.digest:
            raise self._odd("a gate for another action")
        return await self._latest(gate, request.editable), new

    async def _again(self, gate: GateView, wait: float = 0) -> GateView:
        now = await self.get(gate.id, wait)
        if (now.id, now.action.digest) != (gate.id, gate.action.digest):
            raise self._odd("a gate for another action")
        return now

    async def _latest(self, gate: GateView, editable: list[str]) -> GateView:
        while gate.state == "superseded" and gate.successor:
            successor = await self.get(gate.successor)
            same = _fixed(successor.action, editable) == _fixed(gate.action, editable)
            if not same or int(successor.id) <= int(gate.id):
                raise self._odd("an amendment to something that was not editable")
            gate = successor
        return gate

    async def _call(
        self,
        reply: type[Reply],
        method: str,
        path: str,
        body: BaseModel | None = None,
        key: str | None = None,
    ) -> Reply:
        patience = min(config.patience(), math.inf if self._met else _FIRST_PATIENCE)
        give_up, pause = None, 0.1
        while True:
            try:
                answer = await self._connection.call(reply, method, path, body, key)
            except NoServer:
                now = time.monotonic()
                give_up = give_up or min(now + patience, max(self._deadline, now + _FIRST_PATIENCE))
                if now >= give_up:
                    raise
                await self._connection.sleep(min(pause, give_up - now))
                pause = min(pause * 2, 2)
            else:
                self._met = True
                return answer

    def _odd(self, what: str) -> SaysoError:
        return SaysoError(f"{self._connection.url} answered with {what}. Nothing was done.")


def refusal(gate: GateView) -> Stopped:
    """Why a gate that cannot be redeemed does not let its action run."""
    name = f"Gate {gate.id}"
    if gate.state in REFUSED and gate.decisions:
        last = gate.decisions[-1]
        return Rejected(f"{name} was {gate.state} by {last.by}: {last.reason}", gate)
    if gate.state == "denied":
        return Denied(f"{name} was denied by policy. {gate.why or ''}".strip(), gate)
    if gate.state in UNDECIDED:
        return StillPending(f"{name} is still {gate.state}, at {gate.url}", gate)
    if gate.state != "redeemed":
        return NotApproved(f"{name} is {gate.state}.", gate)
    if gate.outcome and _is_finished(gate):
        return AlreadyDone(f"{name} was used already, and its action {gate.outcome.status}.", gate)
    return OutcomeUnknown(
        f"{name} was used already and has no outcome, so its action may have been done. "
        f"Find out, then run `sayso outcome {gate.id} succeeded` or `failed`.",
        gate,
    )


def _sendable(text: str) -> str:
    return text.encode(errors="replace").decode()


async def _settled(result: object) -> None:
    if inspect.isawaitable(result):
        await result


def _not_run(error: SaysoError, gate: GateView) -> NotApproved:
    return NotApproved(f"Gate {gate.id} was approved, but its action was not run. {error}", gate)


def _is_finished(gate: GateView) -> bool:
    if gate.state == "redeemed":
        return gate.outcome is not None and gate.outcome.status != "unknown"
    return gate.state not in OPEN


def _fixed(action: Action, editable: list[str]) -> bytes:
    params = {name: None if name in editable else value for name, value in action.params.items()}
    return canonical.dumps([action.kind, action.target, params])
