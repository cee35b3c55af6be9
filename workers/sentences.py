"""How each entry about projects and runs reads, after its actor. Braces name its data."""

SENTENCES = {
    "project.added": "added the project {project}",
    "run.submitted": "submitted a run, routed to {route}",
    "run.ended": "ended {state}",
    "contract.frozen": "froze its contract",
    "node.extended": "got one more round",
    "attempt.started": "started attempt {attempt}",
    "project.changed": "changed the project {project}",
    "run.stopped": "stopped the run",
    "node.paused": "paused until {until:.19}",
    "attempt.worked": "kept the work of attempt {attempt}",
    "attempt.paused": "paused attempt {attempt}",
    "attempt.committed": "made {commit:.7} in attempt {attempt}",
    "attempt.finished": "{state} attempt {attempt}",
    "verdict.recorded": "recorded a {verdict} on check {check} of attempt {attempt}",
    "turn.claimed": "claimed turn {turn}, for attempt {attempt}",
    "turn.completed": "handed in turn {turn}",
    "run.compared": "compared its work with what gate {with} refused",
}
