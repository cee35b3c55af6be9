"""A node's bounded loop: takes it through one turn, and decides what comes after."""

from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from sayso.contracts import Contract
from workers import attempts, budgets, engine, questions, runs, workshop
from workers.attempts import CHANGE, Grade, Ruling
from workers.leases import Lease
from workers.models import Job, Node, Turn
from workers.supervision import Paused

_INTERRUPTED = "The worker stopped while the maker was running."
_LAPSED = "The host did not complete its turn before the lease ran out."
_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_PAUSES = 60, 6 * 3600, 8


def work(lease: Lease[Node], root: Path) -> None:
    """One attempt, or the rest of one that was cut off."""
    node, meter = lease.job, lease.meter
    contract = runs.require_contract(node)
    meter.limits = budgets.allowance(node)
    running = node.attempts.filter(state="running").last()
    turn = Turn.objects.filter(attempt=running).defer("parcel").first() if running else None
    if running and not (running.commit or (turn and turn.completed_at)):
        why = _LAPSED if turn else _INTERRUPTED
        _conclude(lease, contract, Grade(running, [Ruling(CHANGE, False, why)]))
    elif not running and (stop := budgets.spent(node, meter.used, meter.limits)):
        with lease.writing(release=True):
            questions.escalate(node, **stop._asdict())
            engine.advance(node.run_id)
    else:
        try:
            if grade := workshop.take(lease, root, contract, running):
                _conclude(lease, contract, grade)
        except Paused as pause:
            _pause(lease, pause)


def _conclude(lease: Lease[Node], contract: Contract, grade: Grade) -> None:
    """Record how the attempt ended, and with it what comes next."""
    node, meter = lease.job, lease.meter
    meter.add("attempts", 1)
    node.pauses = 0
    with lease.writing(release=True):
        node.save(update_fields=["pauses"])
        attempts.finish(grade, contract, node.used)
        stop = budgets.spent(node, meter.used, meter.limits)
        if grade.attempt.state == "passed":
            node.move(Job.State.DONE)
            runs.withdraw_gates(node.run)
        elif stop := stop or budgets.stuck(node, contract, grade.attempt):
            questions.escalate(node, **stop._asdict())
        engine.advance(node.run_id)


def _pause(lease: Lease[Node], pause: Paused) -> None:
    node = lease.job
    with lease.writing(release=True):
        attempts.pause_any(node, str(pause))
        node.pauses *= not pause.progressed
        if pause.gate:
            node.move(Job.State.WAITING, pause.gate)
        elif pause.seconds is not None and node.pauses >= _MOST_PAUSES:
            why = f"It was paused {_MOST_PAUSES} times in a row. {pause}"
            questions.escalate(node, note="model unavailable", why=why)
        elif pause.seconds is not None:
            seconds = min(max(pause.seconds, _FIRST_PAUSE * 2**node.pauses), _LONGEST_PAUSE)
            runs.pause(node, str(pause), until=timezone.now() + timedelta(seconds=seconds))
        engine.advance(node.run_id)


def give_up(lease: Lease[Node], why: str) -> None:
    """For a fault that is not the maker's. It spends no attempt, and keeps any change."""
    attempts.pause_any(lease.job, why)
    questions.escalate(lease.job, note="could not run", why=why)
