"""A plan in words, for `sayso check` and for the person at a `plan` gate."""

from collections.abc import Iterator

from sayso.contracts import Contract
from sayso.graphs import GRADE, RESEARCHER, Graph
from sayso.limits import COUNTS, PEAKS, SPENT, Amounts, Totals

Row = tuple[str, str]
_VERIFIERS = {
    "make": "its checks and an evaluator",
    "read": "its schema",
    "plan": "the rules for graphs",
    "research": "a separate verifier",
}


def of_graph(graph: Graph) -> Iterator[Row]:
    if graph.limits:
        for number, group in enumerate(graph.groups(), start=1):
            yield "Groups" if number == 1 else "", f"{number}. {', '.join(group)}"
        for number, check in enumerate(graph.nodes[GRADE].outcomes, start=1):
            owner = f" (owner: {check.owner})" if check.owner else ""
            yield "Outcome" if number == 1 else "", f"{number}. {check.kind}: {check}{owner}"
        limits = Totals(**dict(graph.limits))
        yield "Limits", ", ".join(f"{n} {limits.describe(n)}" for n in (*COUNTS, *SPENT[1:]))
    for action in graph.then:
        yield "Then", f"ask to {action.text}"
    if not graph.then:
        yield "Then", "nothing irreversible"


def of_node(contract: Contract) -> Iterator[Row]:
    for source, artifacts in contract.needs.items():
        yield "Needs", f"{', '.join(artifacts)} from {source}"
    for key, values in contract.when.items():
        yield "When", f"{key} is {' or '.join(values)}"
    if contract.each:
        again = ", wave after wave until it finds nothing new" * contract.repeat
        yield "Each", f"one node for each item of {contract.each}{again}"
    if contract.kind == "join":
        yield "Merges", ", ".join(contract.sources) or "nothing"
    if contract.kind in ("join", "grade"):
        yield "Owner", f"{contract.owner or 'the last maker'}, for a failure with no path"
    if contract.writer:
        yield "Writes", ", ".join(contract.writes or ["anything that is not protected"])
    kind = "research" if contract.role == RESEARCHER else contract.works_as
    if verifier := _VERIFIERS.get(kind):
        tiers = " then ".join(filter(None, [contract.tier, contract.retry_tier]))
        agent = [contract.role, tiers, *(f"skill {skill}" for skill in contract.skills)]
        yield "Agent", f"{', '.join(filter(None, agent))}, verified by {verifier}"
    elif contract.has_agent:
        yield "Agent", "a fresh evaluator"
    if contract.output:
        yield "Output", ", ".join(contract.output)
    if contract.protect and contract.writer:
        yield "Protect", ", ".join(contract.protect)
    if contract.setup and (contract.numbered("run") or contract.writer or contract.commands):
        yield "Set-up", contract.setup
    for command in contract.commands:
        yield "Runs", str(command.run)
    for number, check in contract.numbered().items():
        yield "Checks" if number == 1 else "", f"{number}. {check.kind}: {check}"
    if verifier:
        limits = Amounts(**dict(contract.limits))
        yield "Limits", ", ".join(f"{name} {limits.describe(name)}" for name in (*SPENT, *PEAKS))
