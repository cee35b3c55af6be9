"""A node's bounded loop: takes it through one attempt, and decides what comes after."""

from datetime import timedelta
from pathlib import Path

from django.db.models import Q
from django.utils import timezone

from ledger.models import Gate
from sayso.contracts import Contract
from sayso.states import OPEN
from workers import attempts, budgets, contracts, engine, nodes, questions, repairs, runs, workshop
from workers.attempts import CHANGE, Grade, Ruling
from workers.budgets import Stop
from workers.leases import Lease
from workers.models import Attempt, Job, Node, Turn
from workers.supervision import Paused

_INTERRUPTED = "The worker stopped while the agent was running."
_LAPSED = "The host did not complete its turn before the lease ran out."
_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_PAUSES = 60, 6 * 3600, 8
# These only check others' work, so one that is cut off is simply done again.
_CHECKING = ("join", "verify", "audit", "grade")


def work(lease: Lease[Node], root: Path) -> None:
    """One attempt, or the rest of one that was cut off."""
    node, meter = lease.job, lease.meter
    contract = contracts.of(node)
    lease.hold_to(lambda: budgets.allowance(node), shared=bool(node.run.limits))
    running = node.attempts.filter(state="running").last()
    if running and contract.kind in _CHECKING:
        with lease.writing():
            attempts.pause(running, _INTERRUPTED)
        running = None
    turn = Turn.objects.filter(attempt=running).defer("parcel").first() if running else None
    if running and not (running.commit or (turn and turn.completed_at)):
        why = _LAPSED if turn else _INTERRUPTED
        _conclude(lease, contract, Grade(running, [Ruling(CHANGE, False, why)]))
    elif not running and (stop := budgets.spent(node, meter.used)):
        with lease.writing(release=True):
            questions.escalate(node, stop)
            engine.advance(node.run_id)
    else:
        try:
            if grade := workshop.take(lease, root, contract, running):
                _conclude(lease, contract, grade)
        except Paused as pause:
            _pause(lease, pause)


def _conclude(lease: Lease[Node], contract: Contract, grade: Grade) -> None:
    """Record how the attempt ended, and with it what comes next."""
    node = lease.job
    lease.meter.add("attempts", 1)
    node.pauses = 0
    with lease.writing(release=True):
        node.save(update_fields=["pauses"])
        node.run.refresh_from_db()
        attempts.finish(grade, contract, node.used)
        if grade.attempt.state != "passed":
            _after_failure(lease, contract, grade.attempt)
        elif not (contract.kind == "verify" and questions.put_disputes(node)):
            nodes.finish(node, "passed")
        _withdraw_leftovers(node)
        engine.advance(node.run_id)


def _after_failure(lease: Lease[Node], contract: Contract, attempt: Attempt) -> None:
    node, run = lease.job, lease.job.run
    owed = {} if run.measure else repairs.of(attempt)
    # An agent whose inputs conflict was never called, so it is not the one that has failed.
    blameless = owed and contract.kind not in repairs.JUDGING
    own = None if blameless else budgets.spent(node, lease.meter.used)
    stop = own or budgets.stuck(node, attempt)
    graded = contract.kind == "grade" and bool(attempt.result)
    limit = budgets.no_more_tries(run, graded=graded)
    if not (stop or owed) and (graded or contract.kind == "join" or attempt.repairs):
        stop = Stop(budgets.last_failure(node), "It failed, and no maker's work could mend that.")
    if stop and contract.may_fail and not (stop.raised or stop.beyond_batch):
        nodes.finish(node, "failed", stop.why)
    elif stop := stop or limit:
        if graded and limit and limit.raised:
            stop = stop._replace(raised={**(stop.raised or {}), **limit.raised})
        questions.escalate(node, stop._replace(repairs=attempt.number if owed else None))
    else:
        if not graded:
            attempts.retry(attempt)
        if owed:
            repairs.send_back(node, owed)


def _withdraw_leftovers(node: Node) -> None:
    """Makers' own gates, and those for hosts, once no node is under way that could use them."""
    run = node.run
    if not run.nodes.filter(state__in=[*Job.ACTIVE, Job.State.WAITING]).exists():
        theirs = Q(kind="access") | ~Q(requester=run.actor)
        runs.withdraw(Gate.objects.filter(theirs, origin=run.actor, state__in=OPEN))


def _pause(lease: Lease[Node], pause: Paused) -> None:
    node = lease.job
    with lease.writing(release=True):
        attempts.pause_any(node, str(pause))
        node.pauses *= not pause.progressed
        if pause.gate:
            node.move(Job.State.WAITING, pause.gate)
        elif pause.seconds is not None and node.pauses >= _MOST_PAUSES:
            why = f"It was paused {_MOST_PAUSES} times in a row. {pause}"
            questions.escalate(node, Stop("model unavailable", why))
        elif pause.seconds is not None:
            seconds = min(max(pause.seconds, _FIRST_PAUSE * 2**node.pauses), _LONGEST_PAUSE)
            nodes.pause(node, str(pause), until=timezone.now() + timedelta(seconds=seconds))
        engine.advance(node.run_id)


def give_up(lease: Lease[Node], why: str) -> None:
    """For a fault that is not the agent's. It spends no attempt, and keeps any change."""
    attempts.pause_any(lease.job, why)
    questions.escalate(lease.job, Stop("could not run", why))
