"""The other half of an attempt: the boundary, the checks and the evaluator."""

from ledger import blobs
from sayso.text import readable
from workers import changes, checks, contracts, handoffs, prompts, replies
from workers.attempts import Grade, Ruling
from workers.models import Attempt
from workers.shifts import Shift

# A bug can be a hang, so the checks on the base commit get only a share of the time.
_BASELINE_SHARE = 0.25


def baseline(shift: Shift, base: str) -> tuple[dict[str, str], str]:
    """Each check's verdict on the base commit, and their output. They run once for a base."""
    contract = shift.contract
    same = shift.node.attempts.filter(base=base, contract=contracts.digest_of(shift.node))
    if earlier := same.first():
        return earlier.before, ""
    seconds, wanted = contract.limits.time * _BASELINE_SHARE, contract.numbered("run", "file")
    found = checks.measure(
        shift.bench, wanted, base, seconds, env=shift.place, where=" on its base"
    )
    verdicts = {str(f.number): "pass" if f.passed else "fail" for f in found if f.conclusive}
    return verdicts, "\n\n".join(f"## Check {f.number}\n\n{f.evidence}" for f in found)


def grade(shift: Shift, attempt: Attempt) -> Grade:
    """A maker's attempt."""
    change = changes.judge(shift.repository, shift.contract, attempt.base, attempt.commit)
    return check(shift, attempt, change) if change.passed else Grade(attempt, [change])


def check(shift: Shift, attempt: Attempt, work: Ruling) -> Grade:
    """The evaluator is called only if every command passed, and only if there is more to judge."""
    contract, commit = shift.contract, attempt.commit or attempt.base
    measured = checks.measure(
        shift.bench, contract.numbered("run", "file"), commit, env=shift.place
    )
    if not all(ruling.passed for ruling in measured):
        shift.bench.wait_for_access()
        return Grade(attempt, [work, *measured])
    if not (numbers := list(contract.numbered("judge"))):
        return Grade(attempt, [work, *measured])
    # The checks ran the maker's code, so this is a new checkout.
    shift.show(attempt.base, commit)
    made = {"Diff": attempt.diff, "Output": attempt.result}
    shown = {name: readable(blobs.get(digest)) for name, digest in made.items() if digest}
    shown = handoffs.inputs(shift) | shown
    judge = shift.judge
    prompt = prompts.for_evaluator(
        contract, judge.role, shift.guides(judge.role.skills), shown, measured
    )
    said = shift.ask(judge, attempt, prompt, "checks", SAYSO_CHECKS=",".join(map(str, numbers)))
    return Grade(attempt, [work, *measured, *replies.rulings(said, numbers)], said.transcript)
