"""A person stops one run. Its worker finds its lease gone within a second, and kills its agent."""

from ledger import gates, log
from ledger.models import User
from sayso.errors import Forbidden, Refused
from sayso.run_wire import LIVE_RUN
from workers import runs
from workers.models import Job, Run


def stop_run(run_id: int, user: User) -> None:
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot stop a run.")
    with log.writing():
        run = Run.objects.get(pk=run_id)
        if run.state not in LIVE_RUN:
            raise Refused(run.state, f"Run {run_id} is {run.state} already.")
        for effect in run.effects.filter(state=Job.State.DUE):
            if effect.gate_id and gates.present(effect.gate_id).state == "redeemed":
                said = f"Its approved {effect.kind} is being made now, and cannot be called back."
                raise Refused("acting", said)
        log.append("run.stopped", user.actor, origin=run.actor)
        runs.end(run, "stopped", f"Stopped by {user.username}.")
