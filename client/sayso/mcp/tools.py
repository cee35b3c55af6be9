"""An agent's side of a gate, as MCP tools. None of them decides anything."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from sayso import __version__
from sayso.actions import Action, Brief
from sayso.blocks import checked_request
from sayso.connections import Concurrent
from sayso.errors import Refused, SaysoError
from sayso.gates import Gates, Status, refusal
from sayso.states import REDEEMABLE, UNDECIDED, State
from sayso.wire import DecisionView, GateView, Precedent

server = MCPServer(
    "sayso",
    version=__version__,
    log_level="WARNING",
    instructions=(
        "Before anything that cannot be undone: read `precedents`, call `request_approval`, then "
        "`wait_for_decision` until it is decided. Act only after `redeem` succeeds, do exactly the "
        "action that it returns, and then call `report_outcome`. Only people can decide."
    ),
)
_READS = ToolAnnotations(read_only_hint=True)
_WRITES = ToolAnnotations(destructive_hint=False)
GateId = Annotated[int, Field(ge=1)]


class Standing(BaseModel):
    gate: int
    """After an amendment this is a new gate, with the amended action."""
    state: State
    url: str
    action: Action
    decisions: list[DecisionView]
    next: str


@server.tool(annotations=_WRITES)
async def request_approval(
    kind: Annotated[str, Field(description="Such as payment, send, delete, deploy or publish.")],
    target: Annotated[str, Field(description="What it acts on, such as orders/88213.")],
    summary: Annotated[str, Field(description="One line for the person who decides.")],
    params: Annotated[
        dict[str, Any] | None, Field(description="Every detail. Give money and long ids as text.")
    ] = None,
    brief: Brief | None = None,
    editable: Annotated[
        list[str] | None, Field(description="The params that a person may amend.")
    ] = None,
) -> Standing:
    """Ask people whether you may do one exact action. Asking again finds the same gate."""
    async with _gates() as gates:
        action = {"kind": kind, "target": target, "params": params or {}}
        request = checked_request(
            action=action, summary=summary, brief=brief, editable=editable or []
        )
        return _standing(await gates.find(request))


@server.tool(annotations=_READS)
async def wait_for_decision(
    gate: GateId, seconds: Annotated[float, Field(ge=0, le=3600)] = 45
) -> Standing:
    """Wait until the gate is decided, or for that many seconds. Call it again if it is pending."""
    async with _gates(seconds) as gates:
        return _standing(await gates.wait(await gates.get(gate), None))


@server.tool(annotations=_WRITES)
async def redeem(gate: GateId, action: Action) -> Standing:
    """Spend an approval, once, just before acting. Give the action that you are about to do."""
    async with _gates() as gates:
        found = await gates.get(gate)
        if found.state not in REDEEMABLE:
            raise Refused(found.state, _standing(found).next)
        spent = await gates.redeem(found, action)
        return _standing(spent, "Do exactly this action now, once. Then call report_outcome.")


@server.tool(annotations=_WRITES)
async def report_outcome(gate: GateId, status: Status, detail: str = "") -> Standing:
    """Say how a redeemed action went."""
    async with _gates() as gates:
        return _standing(await gates.report(gate, status, detail), "Nothing more is needed.")


@server.tool(annotations=_READS)
async def precedents(kind: str = "", target: str = "") -> list[Precedent]:
    """Your earlier requests that people rejected, with their reasons, newest first."""
    async with _gates() as gates:
        return await gates.precedents(kind, target)


@asynccontextmanager
async def _gates(timeout: float = 45) -> AsyncIterator[Gates]:
    try:
        async with Concurrent() as connection:
            yield Gates(connection, timeout)
    except SaysoError as error:
        raise ToolError(str(error)) from None


def _standing(gate: GateView, advice: str = "") -> Standing:
    if gate.state in UNDECIDED:
        advice = "Do not act yet. Call wait_for_decision."
    elif gate.state in REDEEMABLE:
        advice = "Call redeem with this gate and this action, which a person may have amended."
    return Standing(
        gate=int(gate.id),
        state=gate.state,
        url=gate.url,
        action=gate.action,
        decisions=gate.decisions,
        next=advice or f"Do not act. {refusal(gate)}",
    )
