"""What nodes have produced, as the nodes after them may use it."""

import json
from typing import Any

from django.db.models import QuerySet

from sayso.contracts import Contract
from sayso.findings import Filed, Scorecard, Verified
from sayso.graphs import GRADE, JOIN, MAIN
from workers import redactions
from workers.models import Attempt, Node, Run


def sources(node: Node, contract: Contract) -> list[Node]:
    names = contract.required
    return list(Node.objects.filter(run=node.run_id, name__in=names)) if names else []


def of(node: Node) -> Any:
    """The result of the attempt that passed. An `each` node has a list of its nodes'."""
    if node.kind == "each":
        return [of(child) for child in _added(node)]
    attempt = node.attempts.filter(state="passed").last()
    return json.loads((attempt and redactions.read(attempt.result)) or "null")


def product(run: Run) -> Attempt | None:
    """The attempt whose commit the run's effects act on, unless nothing was changed."""
    made = Attempt.objects.filter(node__run=run, node__name=JOIN if run.limits else MAIN)
    attempt = made.filter(state="passed").last()
    return attempt if attempt and attempt.commit else None


def scorecard(run: Run) -> Scorecard | None:
    graded = Attempt.objects.filter(node__run=run, node__name=GRADE).exclude(result="").last()
    return scorecard_of(graded) if graded else None


def scorecard_of(graded: Attempt) -> Scorecard | None:
    return Scorecard.model_validate_json(text) if (text := redactions.read(graded.result)) else None


def claims(node: Node) -> list[Verified]:
    """A verifier's, or all those of an `each` node's. One that a person accepted is verified."""
    if node.kind == "each":
        return [claim for child in _added(node) for claim in claims(child)]
    found = list(map(Verified.model_validate, of(node) or ()))
    doubtful = [claim for claim in found if _is_doubtful(claim)]
    accepted = [doubtful[number - 1] for number in node.settled or ()]
    by_person = {"status": "verified", "evidence": "A person accepted it."}
    return [c.model_copy(update=by_person) if any(c is a for a in accepted) else c for c in found]


def findings(grade: Node) -> list[Filed]:
    """Every audit's. One that a person dismissed is kept, and marked."""
    audits = grade.run.nodes.filter(kind="audit", outcome="passed").order_by("id")
    found = [Filed.model_validate(finding) for audit in audits for finding in of(audit)]
    disputed = [finding for finding in found if _opponents(finding, found)]
    dismissed = [disputed[number - 1] for number in grade.settled or ()]
    return [f.model_copy(update={"dismissed": any(f is d for d in dismissed)}) for f in found]


def disputes(node: Node) -> list[dict[str, Any]]:
    """What only a person can settle: a verifier's doubts, or defects that another audit denies."""
    if node.kind == "verify":
        items = [
            [claim.claim, f"{claim.source}: “{claim.quote}”", f"The verifier: {claim.evidence}"]
            for claim in filter(_is_doubtful, claims(node))
        ]
    else:
        found = findings(node)
        opposed = ([finding, *_opponents(finding, found)] for finding in found)
        items = [list(map(str, sides)) for sides in opposed if sides[1:]]
    return [{"says": says, "against": against} for says, *against in items]


def _added(each: Node) -> QuerySet[Node]:
    added = each.run.nodes.filter(name__startswith=f"{each.name}/", outcome="passed")
    return added.exclude(kind="research").order_by("id")


def _is_doubtful(claim: Verified) -> bool:
    return claim.status in ("in_conflict", "for_a_person")


def _opponents(defect: Filed, among: list[Filed]) -> list[Filed]:
    """Other audits' findings that the very same place is right as it is."""
    if not (defect.blocks and defect.path):
        return []
    return [
        f for f in among if f.verdict == "pass" and f.place == defect.place and f.by != defect.by
    ]
