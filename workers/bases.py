"""Chooses the commit that a node's work builds on, and the name of its default branch."""

from itertools import count

from sayso.errors import SaysoError
from workers.leases import Lease
from workers.mirrors import Mirror
from workers.models import Job, Node
from workers.quarantine import Quarantine


def settle(lease: Lease[Node], mirror: Mirror, repository: Quarantine) -> None:
    """The tip of the first branch to be pushed to if it exists, or else the project's HEAD."""
    node = lease.job
    effects = list(node.run.effects.exclude(state=Job.State.DONE).order_by("id"))
    if node.base:
        mirror.require(node.base, mirror.url(effects[0].remote if effects else ""))
        return
    tips = {}
    for effect in effects:
        branches = mirror.branches(mirror.url(effect.remote))
        names = (f"sayso/{node.run_id}" + f"-{n}" * (n > 1) for n in count(1))
        effect.branch = effect.branch or next(name for name in names if name not in branches)
        tips[effect] = branches.get(effect.branch)
    base = next(iter(tips.values()), None) or mirror.head()
    for effect, tip in tips.items():
        if tip and not repository.contains(base, tip):
            raise SaysoError(f"One commit cannot go to every branch: {effect.branch} has diverged.")
    node.base = base
    with lease.writing():
        node.save(update_fields=["base"])
        for effect in effects:
            effect.save(update_fields=["branch"])
