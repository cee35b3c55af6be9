"""Earlier versions of a run's work that people refused, and what has changed since."""

from django.db.models import Q, QuerySet

from ledger import blobs, records
from ledger.models import Gate
from sayso.actions import PUSHING_KINDS
from sayso.states import REFUSED
from sayso.wire import Precedent
from workers.git import GitFailed
from workers.models import Attempt, Run
from workers.quarantine import Quarantine


def gates(run: Run) -> QuerySet[Gate]:
    """Of this project's runs with the same title, or that pushed to the same branch."""
    branches = [f"{run.project.name}:{effect.branch}" for effect in run.effects.filter(name="")]
    ours = Gate.objects.filter(state__in=REFUSED, requester__startswith="run:")
    same = Q(summary=run.title) | Q(target__in=branches)
    return ours.filter(
        same, project=run.project.name, kind__in=[*PUSHING_KINDS, "commit", "escalation"]
    )


def of(run: Run) -> list[Precedent]:
    return records.precedents(gates(run), kind=None, target=None, limit=3)


def compare(attempt: Attempt, repository: Quarantine) -> tuple[str, bytes] | None:
    """The latest refused push, and the diff from its commit to this attempt's, in the files that
    either of them changed. None if there is no such push, or the repository has lost its base."""
    pushes = gates(attempt.node.run).filter(kind__in=PUSHING_KINDS)
    for record in records.load(pushes.order_by("-id")[:1]):
        earlier = Attempt.objects.filter(commit=record.action.params["commit"]).latest("id")
        try:
            repository.receive(blobs.get(earlier.bundle))
            paths = {
                c.path for a in (earlier, attempt) for c in repository.changes(a.base, a.commit)
            }
            return record.story.gate, repository.diff(earlier.commit, attempt.commit, paths)
        except GitFailed:
            break
    return None
