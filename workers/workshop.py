"""Puts together what one attempt needs, and takes it through making and grading."""

from pathlib import Path

from ledger import blobs, policies
from sayso.contracts import Contract
from sayso.errors import SaysoError
from workers import bases, bubblewrap, demo, grading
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
from workers.supervision import Supervisor


def take(
    lease: Lease[Node], root: Path, contract: Contract, running: Attempt | None
) -> Grade | None:
    """`running` is an attempt whose work is in, and has no verdicts yet. Returns None if it
    was offered to a host. Raises SaysoError for a fault in the set-up, and Paused to wait."""
    node = lease.job
    project, policy = node.run.project, policies.current().policy
    number = node.attempts.exclude(state="paused").count() + 1
    tier = (contract.retry_tier if number > 1 else None) or contract.tier
    role = require_role(policy, contract.role)
    maker = None if node.run.hosted else Runner(project, policy, contract.role, tier)
    judge = Runner(project, policy, "evaluator")
    mirror = Mirror(project)
    repository = Quarantine(root, mirror)
    bases.settle(lease, mirror, repository)
    trouble, runners = bubblewrap.trouble(), [maker.runner if maker else HOST, judge.runner]
    if trouble and not demo.runs_only_our_code(runners, project, contract, repository, node.base):
        raise SaysoError(trouble)
    bench = Bench(
        project,
        repository,
        Supervisor(lease.meter, RunHosts(lease), lease.check, lease.live),
        base=node.base,
        setup=contract.setup or project.setup or None,
        hosts=role.hosts,
        sandbox=demo.Unconfined if trouble else Sandbox,
    )
    making = Making(lease, contract, bench, role)
    if running and running.commit:
        repository.receive(blobs.get(running.bundle))
        attempt, failure = running, None
    elif running:
        attempt, failure = running, making.take_in(running)
    elif maker:
        attempt, failure = making.attempt(number, maker)
    else:
        making.offer(number)
        return None
    return Grade(attempt, [failure]) if failure else grading.grade(attempt, contract, bench, judge)
