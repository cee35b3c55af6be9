"""Evaluator nodes: verifiers, audits and the grader. All answer with findings, and Sayso works out
what those add up to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from ledger import policies
from sayso.contracts import Contract
from sayso.findings import Claim, Filed, Finding, Scorecard, Status, Verified
from sayso.graphs import JOIN
from sayso.text import readable
from workers import (
    attempts,
    checks,
    handoffs,
    leaks,
    prompts,
    reading,
    repairs,
    replies,
    results,
    rubrics,
)
from workers.attempts import CHANGE, Grade, Ruling
from workers.history import History
from workers.models import Attempt
from workers.repairs import Owners
from workers.runners import Runner, require_role
from workers.shifts import Shift
from workers.sources import Sources

_FINDINGS = TypeAdapter(Annotated[list[Finding], Field(max_length=300)])
_STATUS: dict[str, Status] = {
    "pass": "verified",
    "fail": "rejected",
    "conflict": "in_conflict",
    "unsure": "for_a_person",
}


def verify(shift: Shift, agent: Runner) -> Grade:
    [researcher] = results.sources(shift.node, shift.contract)
    claims = dict(enumerate(map(Claim.model_validate, results.of(researcher)), start=1))
    shift.show(shift.root, shift.base)
    sources = Sources(shift, require_role(policies.current().policy, "researcher").hosts)
    read = {number: sources.reread(claim) for number, claim in claims.items()}
    asked = [str(number) for number in claims if not read[number].status]

    def marked(findings: Sequence[Finding]) -> list[Verified]:
        if sorted(finding.about for finding in findings) != sorted(asked):
            raise ValueError(f"give one finding `about` each of the claims {', '.join(asked)}")
        said = {int(f.about): (_STATUS[f.verdict], f.evidence) for f in findings}
        said |= {n: (found.status, found.text) for n, found in read.items() if found.status}
        return [Verified(**dict(claims[n]), status=said[n][0], evidence=said[n][1]) for n in claims]

    if not asked:
        attempt = shift.start(None)
        with shift.lease.writing():
            attempts.record_work(attempt, {"result": to_json(marked([]), indent=2)})
        return Grade(attempt, [Ruling(CHANGE, True, "The sources left nothing to judge.")])
    shown = {}
    for number in map(int, asked):
        shown[f"Claim {number}"] = claims[number].model_dump_json(indent=2)
        shown[f"The source of claim {number}, as Sayso read it"] = leaks.masked_text(
            read[number].text
        )
    attempt, ruling = _review(shift, agent, prompts.VERIFY, shown, asked, marked)
    return Grade(attempt, [ruling])


def audit(shift: Shift, agent: Runner) -> Grade:
    """A command that exits non-zero is evidence for the auditor, and fails nothing by itself."""
    commands = dict(enumerate(shift.contract.commands, start=1))
    ran = checks.measure(shift.bench, commands, shift.base)
    shown = {
        f"Command {r.number}, which Sayso ran: {commands[r.number].run}": r.evidence for r in ran
    }
    shift.show(shift.root, shift.base)
    task = prompts.audit_task(shift.node.name.rpartition("/")[2])
    conclusive = {ruling.number for ruling in ran if ruling.conclusive}
    attempt, ruling = _review(
        shift, agent, task, shown | _work(shift), [], lambda found: _file(shift, found, conclusive)
    )
    return Grade(attempt, [ruling])


def grade(shift: Shift, agent: Runner) -> Grade:
    """Everything is marked again in each round, by a grader that has seen none of the others."""
    node, contract = shift.node, shift.contract
    history = History(node.run_id)
    process, joined = rubrics.process(history), history.by_name[JOIN].turns[-1]
    judged = rubrics.judged(contract)
    measured = rubrics.measured(contract, joined)
    shown = {
        "Criteria that Sayso marked from its record": "\n".join(
            f"{mark.id}: {mark.verdict}. {mark.text} {mark.evidence}" for mark in process + measured
        ),
        **{
            f"Check {v.id}, which Sayso ran: {v.check}": v.evidence for v in joined.verdicts if v.id
        },
        **_work(shift),
    }
    cards: list[Scorecard] = []

    def marked(findings: Sequence[Finding]) -> Scorecard:
        decided = {finding.about for finding in findings if finding.decides}
        if silent := ", ".join(name for name in judged if name not in decided):
            raise ValueError(f"give a `pass`, or a `blocker` or `major` defect, `about` {silent}")
        filed = _file(shift, findings, {v.id for v in joined.verdicts if v.id})
        found, entry = results.findings(node) + filed, node.attempts.latest("number").started
        cards.append(rubrics.score(contract, process + measured, found, entry))
        return cards[0]

    shift.show(shift.root, shift.base)
    attempt, ruling = _review(shift, agent, prompts.grade_task(judged), shown, list(judged), marked)
    if not ruling.passed:
        return Grade(attempt, [ruling])
    [card] = cards
    lines = [f"{card} pass.", *(f"{mark.id}: {mark.evidence}" for mark in card.failed)]
    rulings = [ruling, Ruling(1, not card.failed, "\n".join(lines))]
    return Grade(attempt, rulings, repairs=_route(card, contract, history))


def _route(card: Scorecard, contract: Contract, history: History) -> repairs.Repairs:
    """Each defect goes to a maker whose work its finder saw, or the finder would not look again."""
    defects = [finding for finding in card.findings if finding.blocks and not finding.dismissed]
    finders = (history.by_name[name] for name in {defect.by for defect in defects})
    among = {told.name: Owners(told.node, told.contract) for told in finders}
    declared = {name: check.owner for name, check in rubrics.outcomes(contract).items()}
    return repairs.gather(
        (
            owners.named(declared.get(f.about)) or owners.of_path(f.path) or owners.default,
            prompts.repair("A review of the work together found this defect.", str(f)),
        )
        for f in defects
        for owners in [among[f.by]]
    )


def _work(shift: Shift) -> dict[str, str]:
    """The whole change, and the results of the nodes that only read. No maker's story is in it."""
    diff = leaks.masked(shift.repository.diff(shift.root, shift.base))
    shown = {"Diff": readable(diff) or "Nothing was changed."}
    for node in shift.node.run.nodes.filter(kind__in=["read", "verify"], outcome="passed"):
        found = results.claims(node) if node.kind == "verify" else results.of(node)
        shown[f"The result of {node.name}"] = to_json(found, indent=2).decode()
    return shown


def _file(shift: Shift, findings: Sequence[Finding], commands: set[int]) -> list[Filed]:
    for finding in findings:
        if finding.verdict not in ("pass", "fail") or (
            finding.verdict == "fail" and not finding.severity
        ):
            raise ValueError("a finding is a `pass`, or a `fail` with its `severity`")
    return [
        Filed(
            **dict(finding),
            by=shift.node.name,
            label="anchored" if finding.command in commands else "unverified_review",
        )
        for finding in findings
    ]


def _review(
    shift: Shift,
    agent: Runner,
    task: str,
    shown: Mapping[str, str],
    about: Sequence[str],
    conclude: Callable[[Sequence[Finding]], object],
) -> tuple[Attempt, Ruling]:
    """Only the faults in the form of its last answer are carried over, never what it found."""
    failures = handoffs.of(shift).failures if _was_unusable(shift) else {}
    guides = shift.guides(agent.role.skills)
    prompt = prompts.for_reviewer(shift.contract, agent.role, guides, task, shown, failures)
    attempt = shift.start(agent, prompt=prompt)
    said = shift.ask(agent, attempt, prompt, "findings", SAYSO_ABOUT=",".join(about))
    return attempt, reading.take_answer(
        shift, attempt, said, lambda text: conclude(replies.read(text, "findings", _FINDINGS))
    )


def _was_unusable(shift: Shift) -> bool:
    last = shift.node.attempts.exclude(state="paused").last()
    return last is not None and last.fault == attempts.UNUSABLE
