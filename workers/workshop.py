"""Puts together what one attempt needs, and hands it to whatever does its node's kind of work."""

from pathlib import Path

from ledger import blobs, policies
from sayso.contracts import Contract
from sayso.errors import SaysoError
from workers import bases, bubblewrap, demo, grading, joining, merges, reading, reviews
from workers.access import RunHosts
from workers.attempts import Grade
from workers.bench import Bench
from workers.leases import Lease
from workers.making import HOST, Making
from workers.mirrors import Mirror
from workers.models import Attempt, Node
from workers.quarantine import Quarantine
from workers.runners import Runner, require_role
from workers.sandbox import Sandbox
from workers.shifts import Shift
from workers.supervision import Supervisor

_BY_KIND = {
    "read": reading.read,
    "plan": reading.plan,
    "research": reading.research,
    "verify": reviews.verify,
    "audit": reviews.audit,
    "grade": reviews.grade,
}


def take(
    lease: Lease[Node], root: Path, contract: Contract, running: Attempt | None
) -> Grade | None:
    """`running` is a maker's attempt whose work is in, and has no verdicts yet. Returns None if it
    was offered to a host. Raises SaysoError for a fault in the set-up, and Paused to wait."""
    node, run = lease.job, lease.job.run
    project, policy = run.project, policies.current().policy
    number = node.attempts.exclude(state="paused").count() + 1
    tier = (contract.retry_tier if number > 1 else None) or contract.tier
    role, judge = require_role(policy, contract.role), Runner(project, policy, "evaluator")
    ours = contract.has_agent and not (run.hosted and contract.writer)
    agent = Runner(project, policy, contract.role, tier) if ours else None
    mirror = Mirror(project)
    repository = Quarantine(root, mirror)
    bases.settle(lease, mirror, repository)
    runners = [judge.runner, agent.runner if agent else HOST if contract.writer else judge.runner]
    trouble = bubblewrap.trouble()
    if trouble:
        # Its base has the work of the nodes before it, which another worker may have confined.
        earlier = Attempt.objects.filter(node__run=run).exclude(runner="")
        runners += earlier.values_list("runner", flat=True)
    if trouble and not demo.runs_only_our_code(runners, project, contract, repository, run.base):
        raise SaysoError(trouble)
    bench = Bench(
        project,
        repository,
        Supervisor(lease.meter, RunHosts(lease), lease.check, lease.live),
        base=run.base,
        setup=contract.setup or project.setup or None,
        hosts=role.hosts,
        sandbox=demo.Unconfined if trouble else Sandbox,
    )
    merged = (
        merges.Merge(running.base, []) if running else merges.inputs(node, contract, repository)
    )
    shift = Shift(lease, contract, bench, judge, number, merged.commit)
    if merged.conflicts:
        return joining.refuse(shift, merged.conflicts)
    if contract.kind == "join":
        return joining.join(shift)
    if agent and contract.kind != "make":
        return _BY_KIND[contract.kind](shift, agent)
    if running and running.commit:
        repository.receive(blobs.get(running.bundle))
        attempt, failure = running, None
    elif running:
        attempt, failure = running, Making(shift, role).take_in(running)
    elif agent:
        attempt, failure = Making(shift, role).attempt(agent)
    else:
        Making(shift, role).offer()
        return None
    return Grade(attempt, [failure]) if failure else grading.grade(shift, attempt)
