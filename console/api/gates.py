from typing import Annotated

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Header, Router

from console import feed
from console.api.replies import (
    AgentRequest,
    Before,
    PageSize,
    WaitSeconds,
    gate_view,
    reply,
    returns,
)
from ledger import agents, exports, gates, records
from ledger.models import Gate
from sayso.actions import GateRequest, Kind, Target
from sayso.errors import NotFound
from sayso.exports import Receipt
from sayso.schema import shaped
from sayso.states import UNDECIDED, State
from sayso.story import Story
from sayso.wire import (
    ActionRequest,
    CheckView,
    GateView,
    OutcomeRequest,
    Precedent,
    WithdrawRequest,
)

router = Router(tags=["gates"])
Key = Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=500)]
Digest = Annotated[str, shaped(r"sha256:[0-9a-f]{64}", "write sha256: and 64 hex digits")]


def _own(request: AgentRequest) -> QuerySet[Gate]:
    return Gate.objects.filter(agent=request.auth.name)


def _find(request: AgentRequest, gate_id: int) -> int:
    if gates.agent_of(gate_id) != request.auth.name:
        raise NotFound(f"This agent has no gate {gate_id}.")
    return gate_id


def _show(request: AgentRequest, story: Story, status: int = 200) -> HttpResponse:
    return reply(gate_view(request, records.of(story)), status)


@router.post("/gates", response=returns(GateView, 200, 201))
def open_gate(request: AgentRequest, body: GateRequest, key: Key = None) -> HttpResponse:
    """Ask. The same key, or the same open action without one, gives 200 and the same gate."""
    story, new = gates.open_gate(body, by=agents.requester(request.auth, body.action.kind), key=key)
    return _show(request, story, 201 if new else 200)


@router.get("/gates", response=returns(list[GateView]))
def list_gates(
    request: AgentRequest,
    state: State | None = None,
    digest: Digest | None = None,
    limit: PageSize = 50,
    before: Before = None,
) -> HttpResponse:
    """This agent's gates, newest first."""
    gates.catch_up()
    found = _own(request).filter(state=state) if state else _own(request)
    found = found.filter(digest=digest) if digest else found
    page = (found.filter(pk__lt=before) if before else found).order_by("-id")[:limit]
    return reply([gate_view(request, record) for record in records.load(page)])


@router.get("/gates/{int:gate_id}", response=returns(GateView))
def get_gate(request: AgentRequest, gate_id: int, wait: WaitSeconds = 0) -> HttpResponse:
    """With `wait`, answers as soon as the gate is neither pending nor deferred."""
    story = gates.present(_find(request, gate_id))
    response = _show(request, story)
    if story.state in UNDECIDED:
        feed.provisional(response, feed.Wait(feed.gate_topic(gate_id), wait, story.due_at))
    return response


@router.post("/gates/{int:gate_id}/redeem", response=returns(GateView))
def redeem(
    request: AgentRequest, gate_id: int, body: ActionRequest, key: Key = None
) -> HttpResponse:
    """Spend the approval, just before acting. 200 once; otherwise 409 with the `cause`."""
    story = gates.redeem(_find(request, gate_id), body.action, actor=request.auth.actor, key=key)
    return _show(request, story)


@router.post("/gates/{int:gate_id}/outcome", response=returns(GateView))
def report_outcome(request: AgentRequest, gate_id: int, body: OutcomeRequest) -> HttpResponse:
    gate, actor = _find(request, gate_id), request.auth.actor
    return _show(request, gates.report_outcome(gate, body.status, body.detail or "", actor=actor))


@router.post("/gates/{int:gate_id}/withdraw", response=returns(GateView))
def withdraw(
    request: AgentRequest, gate_id: int, body: WithdrawRequest | None = None
) -> HttpResponse:
    detail = (body and body.detail) or ""
    return _show(request, gates.withdraw(_find(request, gate_id), detail, actor=request.auth.actor))


@router.get("/gates/{int:gate_id}/receipt", response=returns(Receipt))
def receipt(request: AgentRequest, gate_id: int) -> HttpResponse:
    """The gate's entries with their proofs, for `sayso verify`."""
    return reply(exports.receipt(_find(request, gate_id)))


@router.post("/check", response=returns(CheckView))
def check(request: AgentRequest, body: ActionRequest) -> HttpResponse:
    """What policy would say. Nothing is written."""
    return reply(gates.check(body.action, by=agents.requester(request.auth, body.action.kind)))


@router.get("/precedents", response=returns(list[Precedent]))
def precedents(
    request: AgentRequest,
    kind: Kind | None = None,
    target: Target | None = None,
    limit: PageSize = 20,
) -> HttpResponse:
    """This agent's earlier rejections with their reasons, newest first."""
    return reply(records.precedents(_own(request), kind=kind, target=target, limit=limit))
