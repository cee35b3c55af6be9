"""Puts a tool call's concerns to the server. Only this part of a hook loads the client."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from sayso import values
from sayso.actions import Action, GateRequest
from sayso.blocks import checked_request
from sayso.connections import Blocking, Concurrent, finish
from sayso.errors import BadInput, NotApproved, SaysoError, StillPending
from sayso.gates import Gates, refusal
from sayso.hooks.calls import Call
from sayso.hooks.concerns import Concern, SentBack
from sayso.hooks.hosts import Host
from sayso.states import REDEEMABLE
from sayso.text import shorten, visible
from sayso.wire import GateView

logger = logging.getLogger("sayso")


def ask(call: Call, concerns: list[Concern], host: Host, wait: int) -> list[GateView]:
    """Returns the redeemed gates, only if every one of them was approved and still holds."""

    def verify(_: Action) -> None:
        with suppress(SentBack):
            if call.concerns() == concerns:
                return
        raise BadInput("What it would do has changed since it was asked about. Try it again.")

    requests = [_request(call, concern, host) for concern in concerns]
    gates = Gates(Blocking(), wait)
    opened = [finish(gates.open(request)) for request in requests]
    try:
        allowed = all(gate.state in REDEEMABLE for gate in opened)
        approved = opened if allowed else _all_approved(gates, opened)
        return [finish(gates.spend(gate, [], verify)) for gate in approved]
    except StillPending as error:
        raise SentBack(f"{error} Make the same call again to go on waiting.") from None
    except NotApproved as error:
        for gate in opened:
            with suppress(SaysoError):
                finish(gates.withdraw(gate.id, str(error)))
        raise


def report(gates: Sequence[str], succeeded: bool, detail: str) -> None:
    try:
        client = Gates(Blocking())
        for gate in gates:
            finish(
                client.report(gate, "succeeded" if succeeded else "failed", shorten(detail, 2000))
            )
    except SaysoError as error:
        logger.warning("An outcome was not recorded. %s", visible(str(error)))


def _all_approved(blocking: Gates, opened: list[GateView]) -> list[GateView]:
    """No approval is spent until all are given, and the first refusal ends the wait."""
    import asyncio  # A call that policy allows is spared loading it.

    async def wait_for_all() -> list[GateView]:
        async with Concurrent() as connection:
            gates = blocking.through(connection)
            waits = [asyncio.create_task(gates.wait(gate, [])) for gate in opened]
            try:
                for decided in asyncio.as_completed(waits):
                    if (gate := await decided).state not in REDEEMABLE:
                        raise refusal(gate)
                return [waiting.result() for waiting in waits]
            finally:
                for waiting in waits:
                    waiting.cancel()
                await asyncio.gather(*waits, return_exceptions=True)

    return asyncio.run(wait_for_all())


def _request(call: Call, concern: Concern, host: Host) -> GateRequest:
    params = values.encode("call", call.params | dict(concern.params))
    claim = call.arguments.get("description") if call.line is not None else None
    return checked_request(
        action={"kind": concern.kind, "target": concern.target, "params": params},
        summary=shorten(concern.summary, 300),
        brief={"reasoning": claim} if isinstance(claim, str) else None,
        metadata={"hook": host.title},
        reports=bool(host.outcomes),
    )
