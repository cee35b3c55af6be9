"""A stand-in for the server, for the tests of code that has gates in it."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import httpx
from pydantic_core import to_json

from sayso import values
from sayso.actions import Action, GateRequest
from sayso.connections import Connection
from sayso.errors import Refused
from sayso.states import OPEN, REDEEMABLE, Choice, State
from sayso.wire import (
    DecisionView,
    GateView,
    OutcomeRequest,
    OutcomeView,
    Problem,
)


class FakeGate:
    """One gate, with the test in the place of the people."""

    def __init__(self, server: "FakeSayso", request: GateRequest) -> None:
        self._server, self.request, self.action = server, request, request.action
        self.id = str(len(server.gates) + 1)
        self.state: State = "pending"
        self.outcome: OutcomeView | None = None
        self._successor: str | None = None
        self._decisions: list[DecisionView] = []
        server.gates.append(self)

    def approve(self, **amended: Any) -> None:
        """With arguments, amends those params first."""
        if not amended:
            return self._decide("approve", "approved", "Approved in a test")
        if fixed := set(amended) - set(self.request.editable):
            raise AssertionError(f"`{min(fixed)}` is not editable in gate {self.id}.")
        params = self.action.params | {n: values.encode(n, v) for n, v in amended.items()}
        action = Action(kind=self.action.kind, target=self.action.target, params=params)
        successor = FakeGate(self._server, self.request.model_copy(update={"action": action}))
        successor.approve()
        self._successor = successor.id
        return self._move("superseded")

    def reject(self, reason: str) -> None:
        self._decide("reject", "rejected", reason)

    def deny(self) -> None:
        """As policy would."""
        self._move("denied")

    def expire(self) -> None:
        self._move("expired")

    def _decide(self, decision: Choice, state: State, reason: str) -> None:
        now = datetime.now(UTC)
        self._decisions.append(
            DecisionView(decision=decision, by="tester", reason=reason, preset=False, at=now)
        )
        self._move(state)

    def _move(self, state: State, allowed: frozenset[str] = OPEN) -> None:
        if self.state not in allowed:
            raise Refused(self.state, f"Gate {self.id} is {self.state}.")
        self.state = state

    def _view(self) -> GateView:
        now = datetime.now(UTC)
        return GateView(
            **self.request.model_dump(exclude={"expires_in"}),
            id=self.id,
            url=f"http://sayso.invalid/gates/{self.id}/",
            state=self.state,
            digest=self.action.digest,
            successor=self._successor,
            requester="agent:test",
            why=None,
            rule=None,
            team=None,
            amends=None,
            risk="routine",
            approvals=sum(made.decision == "approve" for made in self._decisions),
            approvals_needed=1,
            decisions=self._decisions,
            outcome=self.outcome,
            created_at=now,
            expires_at=now + timedelta(days=1),
            deferred_until=None,
        )


class FakeSayso:
    """While it is entered, every gate of this process comes here, and nothing uses the network.

    `decide` is called with each new gate. A gate that it leaves pending can be decided later, but
    waiting for one fails the test, since nobody would ever come."""

    def __init__(self, decide: Callable[[FakeGate], object] = lambda _: None) -> None:
        self.decide = decide
        self.gates: list[FakeGate] = []
        self._keys: dict[str, FakeGate] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        self._before, Connection.stand_in = Connection.stand_in, httpx.MockTransport(self._respond)
        return self

    def __exit__(self, *_: object) -> None:
        Connection.stand_in = self._before

    def _respond(self, request: httpx.Request) -> httpx.Response:
        try:
            with self._lock:
                before = len(self.gates)
                answer = to_json(self._answer(request))
                return httpx.Response(201 if len(self.gates) > before else 200, content=answer)
        except Refused as error:
            return httpx.Response(409, content=to_json(Problem.of(409, str(error), error.cause)))

    def _answer(self, request: httpx.Request) -> object:
        match request.method, request.url.path.split("/")[3:]:
            case "GET", ["gates"]:
                digest = request.url.params["digest"]
                return [g._view() for g in self.gates if g.action.digest == digest][-1:]
            case "POST", ["gates"]:
                asked = GateRequest.model_validate_json(request.content)
                return self._open(asked, request.headers["Idempotency-Key"])._view()
            case _, ["gates", number, *move]:
                gate = self.gates[int(number) - 1]
                self._apply(gate, "".join(move), request)
                return gate._view()
        raise AssertionError(f"FakeSayso does not stand in for {request.url.path}.")

    def _open(self, request: GateRequest, key: str) -> FakeGate:
        if key not in self._keys:
            self._keys[key] = FakeGate(self, request)
            self.decide(self._keys[key])
        gate = self._keys[key]
        if gate.action.digest != request.action.digest:
            raise Refused("key_reused", f"That key opened gate {gate.id}, for another action.")
        return gate

    def _apply(self, gate: FakeGate, move: str, request: httpx.Request) -> None:
        if move == "redeem":
            gate._move("redeemed", REDEEMABLE)
        elif move == "withdraw":
            gate._move("withdrawn")
        elif move == "outcome":
            reported = OutcomeRequest.model_validate_json(request.content)
            gate.outcome = OutcomeView(status=reported.status, detail=reported.detail or "")
        elif gate.state == "pending" and float(request.url.params["wait"]):
            raise AssertionError(f"Nothing decides gate {gate.id}: {gate.request.summary}")
