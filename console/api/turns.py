from django.http import HttpResponse
from ninja import Router

from console import feed
from console.api.replies import AgentRequest, WaitSeconds, reply, returns, returns_bytes
from ledger import agents, blobs
from sayso.errors import NotFound
from sayso.schema import Name
from sayso.turns import ClaimRequest, Envelope, Handover, Standing
from workers import projects, quotas, snapshots, turns

router = Router(tags=["turns"])


@router.get("/turns", response=returns(Standing))
def standing(request: AgentRequest, project: Name | None = None) -> HttpResponse:
    """Whether to take a turn now and when to ask again, the quota, and the open turns."""
    with snapshots.reading():
        outlook = quotas.Outlook(request.auth.name, project and projects.find(project).name)
        return reply(
            Standing(
                advice=outlook.advice,
                quota=outlook.quota,
                offered=outlook.offers.count(),
                open_gates=outlook.open_gates,
                turns=list(map(turns.envelope, outlook.held)),
            )
        )


@router.post("/turns", response=returns(Envelope, 200, 201))
def claim(request: AgentRequest, body: ClaimRequest) -> HttpResponse:
    """Lease the next turn. If it is not the time for one, 409 with the advice's reason."""
    if body.project:
        projects.find(body.project)
    turn, new = turns.claim(body, by=agents.requester(request.auth, "push"))
    return reply(turn, 201 if new else 200)


@router.get("/turns/{int:turn_id}", response=returns(Envelope))
def get_turn(request: AgentRequest, turn_id: int, wait: WaitSeconds = 0) -> HttpResponse:
    """With `wait`, answers as soon as the turn is no longer being checked."""
    with snapshots.reading():
        turn = turns.envelope(turns.find(turn_id, request.auth.name))
    response = reply(turn)
    if turn.phase == "checking":
        feed.provisional(response, feed.Wait(f"run:{turn.run}", wait))
    return response


@router.get("/turns/{int:turn_id}/bundle", **returns_bytes("application/x-git-bundle"))
def start(request: AgentRequest, turn_id: int) -> HttpResponse:
    """The commit that the turn starts from, as a git bundle, where that is not its base."""
    attempt = turns.find(turn_id, request.auth.name).attempt
    if not attempt.offer:
        raise NotFound(f"Turn {turn_id} starts from its base, so it has no bundle.")
    return HttpResponse(blobs.get(attempt.offer), "application/x-git-bundle")


@router.post("/turns/{int:turn_id}/complete", response=returns(Envelope))
def complete(request: AgentRequest, turn_id: int, body: Handover) -> HttpResponse:
    """Hand in a git bundle, in base64, for Sayso to check. A repeat gets the stored result."""
    return reply(turns.complete(turn_id, body, by=agents.requester(request.auth, "push")))
