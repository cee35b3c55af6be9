"""Everything that has happened in a run, for showing and for marking its rubric."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from ledger import blobs, halts, records
from ledger.models import Entry, Gate
from sayso.contracts import Contract
from sayso.findings import Filed
from sayso.graphs import JOIN, MAIN
from sayso.run_wire import LIVE_RUN, AttemptView, NodeView, VerdictView
from sayso.sentences import REDACTED
from workers import attempts, budgets, contracts, demo, results, runs, snapshots
from workers.models import Attempt, Job, Node, Run, Turn


@dataclass(frozen=True)
class Tried:
    attempt: Attempt
    verdicts: list[VerdictView]
    unreached: dict[int, str]
    """The checks that have no verdict, because an earlier stage failed or is still going."""
    refused: list[str]

    @property
    def scripted(self) -> bool:
        return self.attempt.runner == str(demo.WORKER)

    @property
    def view(self) -> AttemptView:
        attempt = self.attempt
        told = {"number": attempt.number, "state": attempt.state, "commit": attempt.commit or None}
        return AttemptView.model_validate(
            told | {"verdicts": self.verdicts, "refused": self.refused}
        )


class Progress:
    """How a run stands at this moment. This changes between entries, so it is read by itself."""

    def __init__(self, run: Run) -> None:
        self.run, self.limits, self.observed = run, budgets.limits(run), budgets.observed(run)
        self.active = list(run.nodes.filter(state__in=Job.ACTIVE).order_by("id"))
        stopped = "All agents are stopped." if self.active and halts.current() else ""
        self.pauses = {node.pk: why for node in self.active if (why := stopped or _pause(node))}
        self.pause = (
            next(iter(self.pauses.values())) if len(self.pauses) == len(self.active) > 0 else ""
        )

    @property
    def working(self) -> list[Node]:
        return [node for node in self.active if node.lease_until and node.pk not in self.pauses]

    @property
    def gauges(self) -> list[tuple[str, str, str, float]]:
        """Each limit's name, use, size, and the share of it that is used."""
        used, limits = self.observed, self.limits
        return [
            (
                name,
                used.describe(name),
                limits.describe(name),
                (getattr(used, name) or 0) / (getattr(limits, name) or 1),
            )
            for name in limits.names
        ]


def _pause(node: Node) -> str:
    if node.state == Job.State.OFFERED:
        if turn := Turn.objects.filter(attempt__node=node, attempt__state="running").first():
            return f"Its host has turn {turn.pk} until {turn.expires_at:%H:%M} UTC."
        return "It waits for its host to claim a turn."
    if node.not_before and node.not_before > timezone.now():
        return f"{node.activity} It goes on at {node.not_before:%H:%M} UTC."
    return ""


@dataclass
class NodeHistory:
    node: Node
    contract: Contract
    turns: list[Tried]
    state: str = ""
    next: str = ""
    result: Any = None

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def made(self) -> list[Tried]:
        return [turn for turn in self.turns if turn.attempt.state != "paused"]

    @property
    def findings(self) -> list[Filed]:
        found = self.result if self.node.kind == "audit" else None
        return list(map(Filed.model_validate, found or ()))

    @property
    def defects(self) -> list[Filed]:
        return [finding for finding in self.findings if finding.verdict == "fail"]

    @property
    def view(self) -> NodeView:
        return NodeView(
            name=self.name,
            kind=self.node.kind,
            state=self.state,
            needs=self.contract.sources,
            next=self.next,
            result=self.result,
            attempts=[turn.view for turn in self.turns],
        )


class History:
    def __init__(self, run_id: int) -> None:
        with snapshots.reading():
            self.run = run = Run.objects.select_related("project").get(pk=run_id)
            self.graph = runs.graph_of(run) if run.graph else None
            self.progress, self.card = Progress(run), results.scorecard(run)
            self.cursor = Entry.objects.filter(origin=run.actor).only("index").latest("index").index
            self.gates = records.load(Gate.objects.filter(origin=run.actor).order_by("id"))
            self.effects = list(run.effects.order_by("id"))
            self._load_nodes()
        self.scripted = any(turn.scripted for turn in self.turns)

    @property
    def main(self) -> NodeHistory | None:
        """A single task's node, or a graph's join."""
        return self.by_name.get(JOIN if self.run.limits else MAIN)

    def _load_nodes(self) -> None:
        rows = list(Attempt.objects.filter(node__run=self.run).order_by("started"))
        found = list(self.run.nodes.order_by("id"))
        wanted = {d for row in rows for d in (row.refused, row.result)} | {n.why for n in found}
        texts = {d: text.decode() for d, text in blobs.get_many(wanted - {""}).items()}
        verdicts, frozen = attempts.verdicts(rows), contracts.of_run(self.run)
        worked_to = contracts.read_each({row.pk: row.contract for row in rows})
        self.turns, by_node = [], defaultdict(list)
        for row in rows:
            given = {verdict.id for verdict in verdicts[row.pk]}
            checks = worked_to[row.pk].numbered().items()
            unreached = {number: str(check) for number, check in checks if number not in given}
            refused = texts[row.refused].split("\n") if row.refused else []
            self.turns.append(Tried(row, verdicts[row.pk], unreached, refused))
            by_node[row.node_id].append(self.turns[-1])
        self.nodes = [NodeHistory(node, frozen[node.pk], by_node[node.pk]) for node in found]
        self.by_name = {told.name: told for told in self.nodes}
        for told in self.nodes:
            last = told.made[-1].attempt if told.made else None
            told.state, told.next = self._standing(told, last, texts.get(told.node.why, ""))
            if last and texts.get(last.result, REDACTED) != REDACTED and told.node.kind != "grade":
                told.result = json.loads(texts[last.result])
            if told.node.kind == "verify" and told.result:
                told.result = [c.model_dump(mode="json") for c in results.claims(told.node)]

    def _standing(self, told: NodeHistory, last: Attempt | None, why: str) -> tuple[str, str]:
        """Its state, and what it waits for."""
        node, run = told.node, self.run
        fault = last.fault if last and last.state == "failed" else ""
        if node.outcome in ("passed", "skipped"):
            return node.outcome, why * (node.outcome == "skipped")
        if node.outcome:
            return fault or node.outcome, why
        if run.state not in LIVE_RUN:
            return fault or (run.state if last else "not_run"), ""
        if node.state == Job.State.WAITING:
            return fault or "waiting", f"A person decides gate {node.gate_id}."
        if node.state != Job.State.BLOCKED:
            busy = "A worker has it." if node.lease_until else "It waits for a worker."
            return "running", self.progress.pauses.get(node.pk, busy)
        if run.gate_id:
            return "blocked", f"A person decides gate {run.gate_id}."
        unmet = [name for name in told.contract.sources if not self.by_name[name].node.outcome]
        more = f" and {len(unmet) - 3} more" * (len(unmet) > 3)
        return "blocked", f"It waits for {', '.join(unmet[:3]) or 'room'}{more}."
