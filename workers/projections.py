"""Checks the rows of projects and runs against their entries."""

from datetime import datetime

from ledger import blobs, log
from ledger.models import Entry
from ledger.projections import compare, same_rows
from sayso import canonical
from sayso.errors import LedgerBroken
from sayso.run_wire import LIVE_RUN
from workers import journals
from workers.models import Attempt, Contract, Edge, Job, Project, Run, Turn, Verdict
from workers.projects import settings_of

_NEW_NODE: dict[str, object] = {
    "outcome": "",
    "settled": None,
    "sees": [],
    "round": 1,
    "guidance": "",
}
_OF_THE_RUN = ("run.frozen", "run.based", "run.extended", "run.amended", "run.recounted")


def verify() -> None:
    journals.verify()
    with log.writing():
        changes = Entry.objects.filter(type__in=["project.added", "project.changed"]).order_by(
            "index"
        )
        same_rows(
            "the project",
            [
                (project.name, canonical.digest(settings_of(project)))
                for project in Project.objects.all()
            ],
            {entry.data["project"]: entry.blobs["settings"] for entry in log.read(changes)}.items(),
        )
        ids = list(Run.objects.values_list("id", flat=True))
        named = Entry.objects.filter(type="run.submitted").values_list("origin")
        same_rows("the run", [(f"run:{pk}",) for pk in ids], named)
    for pk in ids:
        with log.writing():
            verify_run(Run.objects.select_related("project").get(pk=pk))


def verify_run(run: Run) -> None:
    name = f"Run {run.pk}"
    submitted, *later = log.read(Entry.objects.filter(origin=run.actor, gate="").order_by("index"))
    told = {
        "agent": submitted.data["agent"],
        "issue": submitted.data["issue"],
        "owner": submitted.data["owner"] or "",
        "kinds": submitted.data["kinds"],
        "hosted": submitted.data["hosted"],
        "measure": submitted.data["measure"],
        "source": submitted.blobs["source"],
        "title": blobs.get(submitted.blobs["title"]).decode(),
    }
    compare(f"{name}'s project", run.project, {"name": submitted.data["project"]})
    attempts: dict[tuple[str, int], dict[str, object]] = {}
    nodes: dict[str, dict[str, object]] = {}
    told |= {"graph": "", "limits": {}, "base": "", "graded_before": 0, "beyond_batch": False}
    turns: dict[int, dict[str, object]] = {}
    edges: set[tuple[str, str]] = set()
    frozen, verdicts, ending = [], [], None
    for entry in later:
        data = dict(entry.data)
        if entry.type == "contract.frozen":
            frozen.append((data["node"], entry.index, entry.blobs["contract"]))
            edges |= {(data["node"], source) for source in data.pop("sources")}
            nodes.setdefault(data.pop("node"), data | _NEW_NODE)
        elif entry.type in ("node.finished", "node.reopened", "node.settled"):
            data.pop("pauses", None)
            nodes[data.pop("node")].update(data | entry.blobs)
        elif entry.type in _OF_THE_RUN:
            told |= data | entry.blobs
        elif entry.type == "verdict.recorded":
            verdict = (data["check"], data["verdict"] == "pass", entry.blobs["evidence"])
            verdicts.append((entry.index, data["attempt"], *verdict))
        elif entry.type.startswith("attempt."):
            place = data.pop("node"), data.pop("attempt")
            attempts.setdefault(place, {"state": "running", "commit": ""}).update(
                data | entry.blobs
            )
        elif entry.type == "turn.claimed":
            turns[data["turn"]] = {
                "key": data["key"],
                "claimed_at": entry.time,
                "expires_at": datetime.fromisoformat(data["until"]),
                "completed_at": None,
            }
        elif entry.type == "turn.completed":
            turns[data["turn"]] |= {"completed_at": entry.time, "commit": data["commit"]}
        elif entry.type == "run.ended":
            ending = data["state"]
    compare(name, run, told)
    present = {node.name: node for node in run.nodes.all()}
    same_rows(f"run {run.pk}'s node", zip(present), zip(nodes))
    for key, columns in nodes.items():
        compare(f"{name}'s node {key}", present[key], columns)
        if (present[key].state == Job.State.DONE) != bool(present[key].outcome):
            raise LedgerBroken(f"{name}'s node {key} is {present[key].state}, unlike its entries.")
    linked = Edge.objects.filter(node__run=run).values_list("node__name", "source__name")
    same_rows(f"an edge of run {run.pk}, to", linked, edges)
    if run.state != ending and (ending or run.state not in LIVE_RUN):
        raise LedgerBroken(f"{name} is {run.state}, but its entries say {ending or 'it goes on'}.")
    rows = {
        (a.node.name, a.number): a
        for a in Attempt.objects.filter(node__run=run).select_related("node")
    }
    same_rows(f"an attempt of run {run.pk}, node", rows, attempts)
    for place, columns in attempts.items():
        compare(f"{name}'s attempt {place[1]}", rows[place], columns)
    claimed = Turn.objects.filter(attempt__node__run=run).defer("parcel").in_bulk()
    same_rows("turn", zip(claimed), zip(turns))
    for pk, columns in turns.items():
        compare(f"Turn {pk}", claimed[pk], columns)
    kept = Contract.objects.filter(node__run=run).values_list("node__name", "entry", "digest")
    same_rows(f"the contract of run {run.pk}, node", kept, frozen)
    recorded = Verdict.objects.filter(attempt__node__run=run).values_list(
        "entry", "attempt__number", "number", "passed", "evidence"
    )
    same_rows("the verdict in entry", recorded, verdicts)
