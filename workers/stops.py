"""A person stops one run. Its worker finds its lease gone within a second, and kills its agent."""

from ledger import gates, log
from ledger.models import User
from sayso.errors import Forbidden, Refused
from sayso.wire import LIVE_RUN
from workers import attempts, runs
from workers.attempts import CHANGE, Grade, Ruling
from workers.models import Job, Run


def stop_run(run_id: int, user: User) -> None:
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot stop a run.")
    with log.writing():
        run = Run.objects.get(pk=run_id)
        if run.state not in LIVE_RUN:
            raise Refused(run.state, f"Run {run_id} is {run.state} already.")
        pushing = (
            run.effects.filter(state=Job.State.DUE)
            .exclude(gate=None)
            .values_list("gate", flat=True)
        )
        if any(gates.present(gate).state == "redeemed" for gate in pushing):
            raise Refused(
                "pushing", "Its approved push is being made now, and cannot be called back."
            )
        note = f"Stopped by {user.username}."
        log.append("run.stopped", user.actor, origin=run.actor)
        for node in run.nodes.all():
            if (attempt := node.attempts.filter(state="running").last()) and (
                contract := runs.contract_of(node)
            ):
                attempts.finish(Grade(attempt, [Ruling(CHANGE, False, note)]), contract, node.used)
        runs.end(run, "stopped", note)
