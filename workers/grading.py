"""The other half of an attempt: the boundary, the checks and the evaluator."""

from ledger import blobs
from sayso.contracts import Contract
from sayso.text import readable
from workers import changes, checks, evaluator, guides, prompts
from workers.attempts import Grade
from workers.bench import Bench
from workers.models import Attempt, Node
from workers.runners import Runner

# A bug can be a hang, so the checks on the base commit get only a share of the time.
_BASELINE_SHARE = 0.25


def baseline(node: Node, contract: Contract, bench: Bench) -> tuple[dict[str, str], str]:
    """Each check's verdict on the base commit, and their output. They run once for a base."""
    if earlier := node.attempts.filter(base=node.base).first():
        return earlier.before, ""
    seconds = contract.limits.time * _BASELINE_SHARE
    found = checks.measure(bench, contract.numbered("run", "file"), node.base, seconds)
    verdicts = {str(f.number): "pass" if f.passed else "fail" for f in found if f.conclusive}
    return verdicts, "\n\n".join(f"## Check {f.number}\n\n{f.evidence}" for f in found)


def grade(attempt: Attempt, contract: Contract, bench: Bench, judge: Runner) -> Grade:
    """Each stage runs only if everything before it passed."""
    repository, base, commit = bench.repository, attempt.base, attempt.commit
    change = changes.judge(repository, contract, base, commit)
    if not change.passed:
        return Grade(attempt, [change])
    measured = checks.measure(bench, contract.numbered("run", "file"), commit)
    if not all(ruling.passed for ruling in measured):
        bench.wait_for_access()
        return Grade(attempt, [change, *measured])
    # The checks ran the maker's code, so this is a new checkout. Its guides are the base's.
    shown = [c for c in repository.changes(base, commit) if not guides.is_guide(c.path)]
    repository.checkout(base, files=repository.apply(base, shown))
    found = guides.find(repository.tree(base), [*judge.role.skills, *contract.skills])
    diff, numbers = readable(blobs.get(attempt.diff)), list(contract.numbered("judge"))
    env = {
        "SAYSO_ROLE": "evaluator",
        "SAYSO_ATTEMPT": str(attempt.number),
        "SAYSO_CHECKS": ",".join(map(str, numbers)),
    }
    bench.begin("The evaluator")
    said = judge.call(
        bench.box, prompts.for_evaluator(contract, judge.role, found, diff, measured), env
    )
    if said.trouble:
        raise said.trouble
    return Grade(attempt, [change, *measured, *evaluator.rulings(said, numbers)], said.transcript)
