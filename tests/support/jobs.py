"""A run, from its submission on, as a test sees it."""

import json

from ledger import blobs
from tests.support import acts
from tests.support.repositories import PASS_ALL, write_runner
from workers import engine, projects
from workers.history import History


class Job:
    def __init__(
        self, repository, maker, evaluator=PASS_ALL, *, issue=None, project=None, **contract
    ):
        self.runner = write_runner(repository.path.parent / "runner", maker, evaluator)
        self.project = projects.draft("shop", str(repository.path), str(self.runner))
        projects.configure(self.project, project or {})
        projects.save(self.project, actor="operator")
        self.submit(issue, **contract)

    def submit(self, issue=None, hosted=False, measure=False, **contract):
        contract = {
            "title": "Do it",
            "goal": "Do it well.",
            "checks": [{"run": "true"}],
            **contract,
        }
        name, source = ("issue.md", issue) if issue else ("task.yaml", json.dumps(contract))
        item = engine.Submission(self.project, name, source, hosted, measure)
        self.id = engine.submit([item], by=acts.BOT)[0].pk
        return self

    def run(self):
        acts.work()
        return self

    def approve(self, **fields):
        acts.decide(self.gate.story.gate, **fields)
        return self.run()

    def reject(self, reason="Not this", **fields):
        acts.decide(self.gate.story.gate, "reject", reason=reason, **fields)
        return self.run()

    @property
    def history(self):
        return History(self.id)

    @property
    def state(self):
        return self.history.run.state

    @property
    def gate(self):
        return self.history.gates[-1]

    @property
    def waits_at(self):
        assert self.state == "waiting"
        return self.gate.action.kind

    @property
    def verdicts(self):
        """Such as ["0 pass, 1 fail"]: one string for each attempt."""
        turns = self.history.turns
        return [", ".join(f"{v.id} {v.verdict}" for v in turn.verdicts) for turn in turns]

    @property
    def nodes(self):
        """Such as {"api": "passed 2"}: each node's state, and how many attempts it made."""
        return {told.name: f"{told.state} {len(told.made)}" for told in self.history.nodes}

    def prompt(self, node, attempt=-1):
        return blobs.get(self.history.by_name[node].made[attempt].attempt.prompt).decode()

    @property
    def marks(self):
        return {mark.id: mark.verdict for mark in self.history.card.marks}

    def evidence(self, check, attempt=1):
        return next(v.evidence for v in self.history.turns[attempt - 1].verdicts if v.id == check)

    def text(self, name, attempt=1):
        """The attempt's prompt, output, diff or evaluation."""
        return blobs.get(getattr(self.history.turns[attempt - 1].attempt, name)).decode()
