"""What a run adds to the page of a gate that Sayso itself opened for it."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from console.drawings import Drawing
from ledger import blobs, policies, records
from ledger.records import Record
from sayso import outlines
from sayso.actions import Action
from sayso.contracts import Check
from sayso.errors import BadInput
from sayso.findings import Scorecard
from sayso.graphs import GRADE, JOIN, Graph
from sayso.limits import SPENT, Amounts, Totals
from sayso.routing import Scope
from sayso.run_wire import VerdictView
from sayso.story import Story
from workers import repairs, results, runs
from workers.history import History, Tried
from workers.models import Run

# What an approval's button says, and what the person is then told that they did to the gate.
_WORDS = {
    "plan": ("Start this plan", "started the plan of {}"),
    "rubric": ("Change the rubric", "changed the rubric at {}"),
    "round": ("Approve one more round", "approved one more round at {}"),
    "escalation": ("Ask for it again", "approved {}, to ask for it again"),
    "conflict": ("Settle it", "settled {}"),
    "human_only": ("Mark handled", "marked {} handled"),
    "task": ("Start a run", "started a run from {}"),
    "scope": ("Start the run", "started the run of {}"),
    "access": ("Allow this host", "allowed the host of {}"),
    "pull_request": ("Open the pull request", "approved {}, to open the pull request"),
    "github.comment": ("Post the comment", "approved {}, to post the comment"),
    "github.label": ("Add the labels", "approved {}, to add the labels"),
    "github.close": ("Close the issue", "approved {}, to close the issue"),
}


def words(action: Action) -> tuple[str | None, str]:
    kind = "rubric" if "replaces" in action.params else action.kind
    kind = "round" if kind == "escalation" and "node" in action.params else kind
    if kind == "finding":
        kind = "task" if action.params.get("task") else "human_only"
    return _WORDS.get(kind, (None, "approved"))


class RunReview:
    def __init__(self, record: Record, run_id: int) -> None:
        self.history = History(run_id)
        self._action, self._opened = record.action, record.story.opening.index
        self.details = record.facts.details
        self.disputes = self.details.get("items", [])
        self.accepted = json.loads(record.answer or b"{}").get("accepted", [])

    @property
    def _turns(self) -> list[Tried]:
        told = self.history.by_name.get(self.details.get("node", ""))
        return told.turns if told else []

    @property
    def turn(self) -> Tried | None:
        """The attempt that this gate is about. For an effect, the one that made the commit."""
        for turn in self._turns:
            if turn.attempt.number == self.details.get("attempt"):
                commit = self._action.params.get("commit", turn.attempt.commit)
                return turn if commit == turn.attempt.commit else None
        return None

    @property
    def earlier_failures(self) -> list[tuple[int, VerdictView]]:
        """The first failed verdict of each attempt before that one."""
        turns = self._turns[: (self.details.get("attempt") or 1) - 1]
        failed = ((t, [v for v in t.verdicts if v.verdict == "fail"]) for t in turns)
        return [(turn.attempt.number, verdicts[0]) for turn, verdicts in failed if verdicts]

    @property
    def card(self) -> Scorecard | None:
        """The grading that this gate is about: the last one before it opened."""
        grader = self.history.by_name.get(GRADE)
        if grader is None or not self.turn or self.details["node"] not in (JOIN, GRADE):
            return None
        span = range(self.turn.attempt.started, self._opened)
        graded = [t.attempt for t in grader.turns if t.attempt.result and t.attempt.started in span]
        return results.scorecard_of(graded[-1]) if graded else None

    @property
    def refused(self) -> Record:
        """The earlier gate whose change this one is compared with."""
        return records.of_ids([self.details["since"]["gate"]])[0]

    @property
    def graph_limits(self) -> str:
        raised = Totals(**self._action.params["graph_limits"])
        return ", ".join(f"{name} {raised.describe(name)}" for name in raised.model_fields_set)

    @property
    def owners(self) -> list[str]:
        """The nodes that an approval sends work back to."""
        return list(repairs.of(self.turn.attempt)) if self.turn else []

    @cached_property
    def plan(self) -> Graph:
        """From the bytes that the action's digest covers."""
        return runs.read_graph(self._action.params["graph"])

    @property
    def replaced(self) -> list[Check]:
        grader = runs.read_graph(self._action.params["replaces"]).nodes.get(GRADE)
        return grader.outcomes if grader else []

    @property
    def drawing(self) -> Drawing | None:
        return Drawing(self.plan.nodes) if self.plan.nodes else None

    @property
    def outline(self) -> list[outlines.Row]:
        return list(outlines.of_graph(self.plan)) if self.plan.nodes else []

    @property
    def node_outlines(self) -> list[tuple[str, str, list[outlines.Row]]]:
        nodes = ((n, self.plan.nodes[n]) for group in self.plan.groups() for n in group)
        return [(n, c.goal, list(outlines.of_node(c))) for n, c in nodes if n != GRADE]

    @property
    def limits(self) -> str:
        limits = Amounts(**self._action.params["limits"])
        return ", ".join(f"{name} {limits.describe(name)}" for name in SPENT)

    @property
    def branch(self) -> str:
        return self._action.target.partition(":")[2]

    @property
    def source(self) -> str:
        return blobs.get(self._action.params["source"]).decode()

    @property
    def labels(self) -> list[str]:
        routes = policies.current().policy.all_routes
        return [label for label, route in routes.items() if route == "maker"]


def answer(story: Story, posted: Mapping[str, Any]) -> dict[str, Any] | None:
    """What an approval supplies. It is tried first, so that an approval always starts the run."""
    if story.ours and story.opened.kind == "conflict":
        items = range(1, records.of(story).action.params["count"] + 1)
        return {"accepted": [number for number in items if posted.get(f"accept-{number}") == "yes"]}
    if not (story.ours and story.opened.kind == "scope"):
        return None
    if not posted.get("label"):
        raise BadInput("Choose a label for the run.")
    scope = Scope(label=posted["label"], checks=posted.get("checks", ""))
    runs.rescope(Run.objects.get(pk=Run.id_in(story.requester) or 0), scope)
    return scope.model_dump()
