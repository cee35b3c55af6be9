"""The state changes of a cooperative turn. A turn is one attempt whose maker is a host's agent:
a worker offers it, the host claims and completes it, and a worker grades it as it would any."""

import re
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from ledger import blobs, log
from ledger.gates import Requester
from sayso import canonical
from sayso.entries import timestamp
from sayso.errors import BadInput, NotFound, Refused
from sayso.limits import Amounts
from sayso.turns import ClaimRequest, Envelope, Handover, Phase
from workers import attempts, budgets, contracts, engine, questions, quotas
from workers.budgets import Stop
from workers.models import Attempt, Job, Node, Turn

# The rest of the node's time is for the checks and the evaluator.
_HOSTS_SHARE = 0.75
_HEADER = re.compile(
    rb"# v[23] git bundle\n(?:@object-format=sha1\n)?"
    rb"(?:-[0-9a-f]{40}.*\n)*([0-9a-f]{40}) .*\n\nPACK"
)
_NEXT: dict[Phase, str] = {
    "preview": "Nothing was written.",
    "claimed": "Do the work, then `sayso turn complete {id}` by {until:%Y-%m-%d %H:%M} UTC.",
    "checking": "Sayso has the work, and is checking it.",
    "passed": "It passed, and spent one slot of the quota.",
    "failed": "It failed, and spent no slot. If the run goes on, the next turn has the diagnosis.",
    "lapsed": "Its lease ran out, so it can no longer be completed.",
}


def claim(request: ClaimRequest, *, by: Requester) -> tuple[Envelope, bool]:
    """The turn, and whether it is new."""
    key = canonical.digest(request.key.encode()) if request.key else ""
    with log.writing():
        if key and (earlier := _of(by.agent).filter(key=key).first()):
            return envelope(earlier), False
        outlook = quotas.Outlook(by.agent, request.project)
        if not (advice := outlook.advice).run:
            raise Refused(advice.reason, advice.why)
        attempt, now = outlook.offers[0], timezone.now()
        node = attempt.node
        if (left := _time_left(node) * _HOSTS_SHARE) <= 0:
            raise Refused("busy", f"The time of run {node.run_id} is spent, or held by its turns.")
        until = now + timedelta(seconds=min(left, request.lease or left))
        turn = Turn(attempt=attempt, key=key, claimed_at=now, expires_at=until)
        if request.preview:
            return envelope(turn, "preview"), False
        turn.save()
        node.lease_until = until
        node.save(update_fields=["lease_until"])
        _append(turn, "turn.claimed", by, now, key=key, until=timestamp(until))
        return envelope(turn), True


def complete(turn_id: int, handover: Handover, *, by: Requester) -> Envelope:
    """The work waits in the turn's row, outside the ledger, until a worker has squashed it and
    searched it for secrets. Handing in the same commit again gets the stored result."""
    header = _HEADER.match(handover.bundle)
    if handover.bundle and not header:
        raise BadInput("bundle: this is not a git bundle with exactly one ref.")
    commit = header[1].decode() if header else ""
    with log.writing():
        turn, now = find(turn_id, by.agent), timezone.now()
        if turn.completed_at and turn.commit != commit:
            raise Refused("completed", f"Turn {turn_id} was completed already, with other work.")
        if turn.completed_at:
            return envelope(turn)
        if turn.phase == "lapsed":
            raise Refused("lapsed", f"The lease on turn {turn_id} ran out. Claim another.")
        if turn.phase != "claimed":
            raise Refused("ended", f"Turn {turn_id} was called off. Claim another.")
        if handover.preview:
            return envelope(turn, "preview")
        turn.completed_at, turn.commit = now, commit
        turn.parcel = handover.model_dump_json()
        turn.save()
        _append(turn, "turn.completed", by, now, commit=commit)
        _take_back(turn, now)
        return envelope(turn)


def lapse() -> None:
    """A lease that ran out fails its attempt. An offer goes to a person if nobody took it, or if
    the rest of its graph has since spent the budget."""
    offered = Node.objects.filter(state=Job.State.OFFERED)
    for pk in list(offered.filter(lease_until__lte=timezone.now()).values_list("id", flat=True)):
        with log.writing():
            for node in offered.filter(pk=pk, lease_until__lte=timezone.now()):
                if turn := Turn.objects.filter(attempt=node.attempts.last()).first():
                    _take_back(turn, turn.expires_at)
                else:
                    _withdraw(node, Stop("no host came", "No host claimed its turn in 7 days."))
    unclaimed = Attempt.objects.filter(state="running", turn=None).values("node")
    shared = offered.filter(pk__in=unclaimed).exclude(run__limits={}).select_related("run")
    for pk in [node.pk for node in shared if _spent(node)]:
        with log.writing():
            for node in shared.filter(pk=pk):
                if stop := _spent(node):
                    _withdraw(node, stop)


def _spent(node: Node) -> Stop | None:
    return budgets.spent(node, Amounts(**node.used))


def _withdraw(node: Node, stop: Stop) -> None:
    attempts.pause_any(node, stop.why)
    Node.objects.filter(pk=node.pk).update(lease_until=None)
    questions.escalate(node, stop)
    engine.advance(node.run_id)


def _time_left(node: Node) -> float:
    """Open turns have not been charged yet, so their whole leases are set aside."""
    run, left = node.run, budgets.allowance(node).time - Amounts(**node.used).time
    if not run.limits:
        return left
    held = Turn.objects.filter(attempt__node__run=run, attempt__state="running", completed_at=None)
    leases = held.filter(attempt__node__state=Job.State.OFFERED).defer("parcel")
    leased = sum((turn.expires_at - turn.claimed_at).total_seconds() for turn in leases)
    return min(left, float(run.limits["time"]) - budgets.observed(run).time - leased)


def find(turn_id: int, agent: str) -> Turn:
    if turn := _of(agent).filter(pk=turn_id).first():
        return turn
    raise NotFound(f"This agent has no turn {turn_id}.")


def envelope(turn: Turn, phase: Phase | None = None) -> Envelope:
    attempt, phase = turn.attempt, phase or turn.phase
    node = attempt.node
    contract = contracts.read(attempt.contract)
    return Envelope(
        id=str(turn.pk) if turn.pk else None,
        phase=phase,
        next=_NEXT[phase].format(id=turn.pk, until=turn.expires_at),
        run=str(node.run_id),
        project=node.run.project.name,
        node=node.name,
        attempt=attempt.number,
        title=contract.title,
        prompt=blobs.get(attempt.prompt).decode(),
        writes=contract.writes,
        base=attempt.root,
        start=attempt.start,
        expires_at=turn.expires_at,
        verdicts=attempts.verdicts([attempt])[attempt.pk],
    )


def _of(agent: str) -> QuerySet[Turn]:
    return quotas.turns_of(agent).select_related("attempt__node__run__project")


def _take_back(turn: Turn, at: datetime) -> None:
    """The node is a worker's again, and is charged for the time that the host held it."""
    node = turn.attempt.node
    node.used["time"] = node.used.get("time", 0) + (at - turn.claimed_at).total_seconds()
    node.state, node.lease_until = Job.State.DUE, None
    node.save(update_fields=["used", "state", "lease_until"])


def _append(turn: Turn, type: str, by: Requester, now: datetime, **data: str) -> None:
    attempt: Attempt = turn.attempt
    place = {"turn": turn.pk, "node": attempt.node.name, "attempt": attempt.number}
    log.append(type, by.actor, origin=attempt.node.run.actor, data=place | data, time=now)
