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
from workers.making import Making
from workers.mirrors import Mirror
from workers.models import Attempt, Node
from workers.quarantine import Quarantine
from workers.runners import Runner
from workers.sandbox import Sandbox
from workers.supervision import Supervisor


def take(lease: Lease[Node], root: Path, contract: Contract, running: Attempt | None) -> Grade:
    """`running` is an attempt that has its commit, and was cut off before its verdicts. Raises
    SaysoError for a fault in the set-up, and Paused when it has to wait."""
    node = lease.job
    project, policy = node.run.project, policies.current().policy
    number = node.attempts.exclude(state="paused").count() + 1
    tier = (contract.retry_tier if number > 1 else None) or contract.tier
    maker, judge = (
        Runner(project, policy, contract.role, tier),
        Runner(project, policy, "evaluator"),
    )
    mirror = Mirror(project)
    repository = Quarantine(root, mirror)
    bases.settle(lease, mirror, repository)
    trouble, runners = bubblewrap.trouble(), [maker.runner, judge.runner]
    if trouble and not demo.runs_only_our_code(runners, project, contract, repository, node.base):
        raise SaysoError(trouble)
    bench = Bench(
        project,
        repository,
        Supervisor(lease.meter, RunHosts(lease), lease.check, lease.live),
        base=node.base,
        setup=contract.setup or project.setup or None,
        hosts=maker.role.hosts,
        sandbox=demo.Unconfined if trouble else Sandbox,
    )
    if running:
        repository.receive(blobs.get(running.bundle))
        return grading.grade(running, contract, bench, judge)
    attempt, failure = Making(lease, contract, bench, maker).attempt(number)
    return Grade(attempt, [failure]) if failure else grading.grade(attempt, contract, bench, judge)
