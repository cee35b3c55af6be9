"""Takes a run's effect one step on: to its gate, or from its approval to its outcome."""

from pathlib import Path

from ledger import gates, records
from sayso.states import OPEN
from workers import questions
from workers.budgets import Stop
from workers.leases import Lease
from workers.models import Effect
from workers.operations import Operating
from workers.pulls import PullRequest
from workers.pushes import Push
from workers.remarks import Remark


def work(lease: Lease[Effect], root: Path) -> None:
    effect = lease.job
    on_commit = Operating if effect.name else PullRequest if effect.kind == "pull_request" else Push
    deed = Remark(lease) if effect.on_issue else on_commit(lease, root)
    if effect.gate_id is None:
        deed.ask()
        return
    record = records.of(gates.present(effect.gate_id))
    if record.story.state == "redeemed":
        deed.take_over(record)
    else:
        deed.perform(record)


def give_up(lease: Lease[Effect], why: str) -> None:
    """An approval that was spent has an unknown outcome. One that was not is given back."""
    effect, actor = lease.job, lease.job.run.actor
    story = gates.present(effect.gate_id) if effect.gate_id else None
    if story and story.state == "redeemed":
        why = f"Sayso cannot tell whether the {effect.kind} was made. {why}"
        gates.report_outcome(story.gate, "unknown", why, actor=actor)
    elif story and story.state in OPEN:
        gates.withdraw(story.gate, actor=actor)
    questions.escalate(effect, Stop(f"{effect.kind} failed", why))
