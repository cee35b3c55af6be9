"""A node with no agent: it merges the work before it, and runs its checks on the result."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.text import count, readable
from workers import attempts, grading, prompts, repairs
from workers.attempts import CHANGE, Grade, Ruling
from workers.merges import Conflict
from workers.repairs import Owners
from workers.shifts import Shift


def join(shift: Shift) -> Grade:
    root, run = shift.root, shift.node.run
    before, baseline = grading.baseline(shift, root)
    attempt = shift.start(None, {"before": before}, base=root, baseline=baseline)
    changed = shift.repository.changes(root, shift.base)
    if changed:
        commit, contents = shift.keep(shift.base, f"{run.title}\n\nSayso-Run: {run.pk}\n")
        with shift.lease.writing():
            attempts.record_work(attempt, contents)
            attempts.hand_in(attempt, commit)
    names = "".join(f"\n{readable(change.path)}" for change in changed)
    merged = Ruling(CHANGE, True, f"Merged {count(len(changed), 'file')}:{names}".rstrip(":"))
    grade = grading.check(shift, attempt, merged)
    if not (failed := [ruling for ruling in grade.rulings if not ruling.passed]):
        return grade
    owners, checks = Owners(shift.node, shift.contract), shift.contract.numbered()
    told = (
        (
            owners.named(check.owner)
            or owners.of_path(check.file)
            or owners.of_output(ruling.evidence),
            prompts.repair(
                f"With all the work merged, this check failed: {check}", ruling.evidence
            ),
        )
        for ruling in failed
        for check in [checks[ruling.number]]
    )
    return replace(grade, repairs=repairs.gather(told))


def refuse(shift: Shift, conflicts: Sequence[Conflict]) -> Grade:
    """For any node whose inputs conflict. Whoever changed the path second works on it again."""
    attempt = shift.start(None, base=shift.root)
    again = "Your change clashed with another node's, whose version is here now. Redo yours on it."
    told = repairs.gather((c.second, prompts.repair(again, str(c))) for c in conflicts)
    return Grade(attempt, [Ruling(CHANGE, False, "\n".join(map(str, conflicts)))], repairs=told)
