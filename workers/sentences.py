"""How each entry about projects and runs reads, after its actor. Braces name its data."""

from sayso import sentences
from sayso.entries import Entry
from sayso.graphs import MAIN

SENTENCES = {
    "project.added": "added the project {project}",
    "run.submitted": "submitted a run, routed to {route}",
    "run.ended": "ended {state}",
    "project.changed": "changed the project {project}",
    "run.frozen": "froze its plan",
    "run.based": "began from {base:.7}",
    "run.extended": "was allowed to go on",
    "run.amended": "took up a new rubric",
    "run.recounted": "started its count of rounds again",
    "run.stopped": "stopped the run",
    "run.compared": "compared its work with that of gate {with}",
    "rubric.proposed": "proposed a new rubric",
    "contract.frozen": "froze the contract of {node}",
    "node.finished": "marked {node} {outcome}",
    "node.reopened": "reopened {node}",
    "node.settled": "settled what was disputed at {node}",
    "node.paused": "paused {node} until {until:.19}",
    "attempt.started": "started attempt {attempt} of {node}",
    "attempt.worked": "kept the work of attempt {attempt} of {node}",
    "attempt.paused": "paused attempt {attempt} of {node}",
    "attempt.committed": "made {commit:.7} in attempt {attempt} of {node}",
    "attempt.finished": "{state} attempt {attempt} of {node}",
    "attempt.retried": "spent a retry after attempt {attempt} of {node}",
    "verdict.recorded": "recorded a {verdict} on check {check} of attempt {attempt} of {node}",
    "turn.claimed": "claimed turn {turn}, for attempt {attempt} of {node}",
    "turn.completed": "handed in turn {turn}",
    "scan.requested": "asked for a scan",
    "scan.finished": "finished a scan",
    "finding.found": "took a finding from {source}",
    "finding.moved": "marked a finding: {state}",
    "schedule.set": "set the schedule {name}",
    "schedule.moved": "made a schedule {state}",
    "schedule.fired": "found a schedule due",
    "schedule.skipped": "skipped a schedule, whose last work was still going",
    "schedule.started": "started a schedule's work",
    "schedule.counted": "counted a schedule's failures in a row: {failures}",
}
_ALL = sentences.SENTENCES | SENTENCES
# A single task's one node is named `main`, which by itself would read as the branch.
_OF_MAIN = {type: words.replace("{node}", "the main task") for type, words in _ALL.items()}


def sentence(entry: Entry) -> str:
    """For an entry of any type."""
    if entry.type == "gate.decided" and entry.data.get("rework"):
        return "sent it back"
    among = _OF_MAIN if entry.data.get("node") == MAIN else _ALL
    return sentences.sentence(entry, among).replace("check 0", "the change")
