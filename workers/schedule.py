"""Which nodes run next. Only the graph and recorded results decide: no model picks an edge."""

import json

from django.db.models import Exists, OuterRef

from sayso.contracts import Contract
from workers import contracts, discovery, nodes, questions, results
from workers.models import Edge, Job, Node, Run


def step(run: Run) -> bool:
    """Takes up the nodes whose inputs are all in, as far as there is room."""
    room = run.limits.get("concurrency", 1) - run.nodes.filter(state__in=Job.ACTIVE).count()
    unmet = Edge.objects.filter(node=OuterRef("pk")).exclude(source__state=Job.State.DONE)
    ready = run.nodes.filter(~Exists(unmet), state=Job.State.BLOCKED).order_by("id")
    taken = list(ready[:room]) if room > 0 else []
    for node in taken:
        contract = contracts.of(node)
        if why := _reason_to_skip(node, contract):
            nodes.finish(node, "skipped", why)
        elif contract.kind == "each":
            discovery.step(node, contract)
        elif not (contract.kind == "grade" and questions.put_disputes(node)):
            node.move(Job.State.DUE)
    return bool(taken)


def _reason_to_skip(node: Node, contract: Contract) -> str | None:
    sources = {source.name: source for source in results.sources(node, contract)}
    for key, wanted in contract.when.items():
        name, _, field = key.partition(".")
        source = sources[name]
        if source.outcome == "skipped" or (field and source.outcome != "passed"):
            return f"{name} gave nothing to route on."
        value = results.of(source)[field] if field else source.outcome.removesuffix("ed")
        if (said := value if isinstance(value, str) else json.dumps(value)) not in wanted:
            return f"{key} is {said}."
    passed = {name for name, source in sources.items() if source.outcome == "passed"}
    for name in contract.required:
        if name not in contract.when and not passed & {name, *contract.alternatives.get(name, ())}:
            how = "failed" if sources[name].outcome == "failed" else "did not run"
            return f"It needs {name}, which {how}."
    found = node.wave and node.kind != "verify"
    return discovery.reason_to_drop(node, contract) if found else None
