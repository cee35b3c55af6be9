"""Chooses the commit that a run's work builds on, and the name of its default branch."""

from itertools import count

from sayso.errors import SaysoError
from workers import runs
from workers.leases import Lease
from workers.mirrors import Mirror
from workers.models import Job, Node
from workers.quarantine import Quarantine


def settle(lease: Lease[Node], mirror: Mirror, repository: Quarantine) -> None:
    """The tip of the first branch to be pushed to if it exists, or else the project's HEAD."""
    run = lease.job.run
    effects = list(run.effects.filter(name="").exclude(state=Job.State.DONE).order_by("id"))
    if run.base:
        mirror.require(run.base, mirror.url(effects[0].remote if effects else ""))
        return
    tips = {}
    for effect in effects:
        branches = mirror.branches(mirror.url(effect.remote))
        names = (f"sayso/{run.pk}" + f"-{n}" * (n > 1) for n in count(1))
        effect.branch = effect.branch or next(name for name in names if name not in branches)
        tips[effect] = branches.get(effect.branch)
    base = next(iter(tips.values()), None) or mirror.head()
    for effect, tip in tips.items():
        if tip and not repository.contains(base, tip):
            raise SaysoError(f"One commit cannot go to every branch: {effect.branch} has diverged.")
    with lease.writing():
        run.refresh_from_db(fields=["base"])
        if not run.base:
            runs.record(run, "run.based", {"base": base})
            for effect in effects:
                effect.save(update_fields=["branch"])
    if run.base != base:
        # Another node's worker chose first.
        settle(lease, mirror, repository)
