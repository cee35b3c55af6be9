"""A run's report. It is made from the record each time, so it exists however the run ended."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.actions import QUESTION_KINDS, Action
from sayso.run_wire import LIVE_RUN
from sayso.text import shorten, visible
from workers import briefs, merges, rubrics
from workers.history import History
from workers.models import Effect

Row = Sequence[str]
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$@]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.|#(?=\s*$)", re.IGNORECASE
)
_SAID = {
    "reasoning": "reasoning",
    "alternatives": "ruled out",
    "deviations": "deviation",
    "questions": "open question",
}


@dataclass(frozen=True)
class Section:
    heading: str
    columns: Row
    rows: list[Row]
    empty: str = ""
    """What to say if it has no rows. Without that, it is left out."""
    note: str = ""


class Report:
    def __init__(self, run_id: int) -> None:
        self._history = history = History(run_id)
        run = history.run
        self.title = f"Run {run.pk}: {run.title}"
        state = f"It is still {run.state}." if run.state in LIVE_RUN else f"It ended {run.state}."
        self.summary = [
            f"{state} {run.note}".strip(),
            f"Project {run.project.name}"
            + f", from {run.base[:7]}" * bool(run.base)
            + f". Submitted by {run.agent} at {run.created_at:%Y-%m-%d %H:%M} UTC. "
            f"This report covers the ledger up to entry {history.cursor}.",
            *["Its agent was a script, not a model."] * history.scripted,
        ]
        self.sections = [section for section in self._sections() if section.rows or section.empty]

    def markdown(self) -> str:
        """Anyone's text stays text: no link, image, tag or table can be made from it."""
        blocks = [f"# {_plain(self.title)}", *map(_plain, self.summary)]
        for section in self.sections:
            rows = [section.columns, ["---"] * len(section.columns), *section.rows]
            table = "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in rows)
            blocks += [
                f"## {section.heading}",
                section.note,
                table if section.rows else section.empty,
            ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _sections(self) -> Iterator[Section]:
        history, progress = self._history, self._history.progress
        ran: list[Row] = [
            (n.name, n.node.kind, n.state, str(len(n.made)), n.made[-1].attempt.commit[:7])
            for n in history.nodes
            if n.made
        ]
        yield Section(
            "What happened", ("node", "kind", "state", "attempts", "commit"), ran, "No node ran."
        )
        yield Section(
            "What did not happen", ("what", "why"), list(self._undone()), "Nothing was left undone."
        )
        parts = merges.parts([n.node.pk for n in history.nodes if n.node.outcome == "passed"])
        paths: list[Row] = [*sorted(merges.owners(parts).items())]
        yield Section("Changed paths", ("path", "by"), paths, "No change passed its checks.")
        yield Section(
            "Checks",
            ("node", "attempt", "check", "verdict", "entry"),
            list(self._checks()),
            "None ran.",
        )
        yield self._rubric()
        yield Section(
            "Findings", ("by", "severity", "where", "label", "evidence"), list(self._findings())
        )
        columns = ("claim", "status", "source", "quote", "date", "confidence", "evidence")
        claims: list[Row] = [
            [claim[key] for key in columns]
            for told in history.nodes
            if told.node.kind == "verify"
            for claim in told.result or ()
        ]
        yield Section("Research", columns, claims)
        use: list[Row] = [gauge[:3] for gauge in progress.gauges if history.graph]
        yield Section("Use against limits", ("limit", "used", "allowed"), use)
        yield Section(
            "Approvals",
            ("gate", "action", "state", "decisions"),
            list(self._gates()),
            "No gate was opened.",
        )
        note = "These are the makers' own words. Nothing checked them."
        yield Section(
            "Decisions, deviations and open questions",
            ("node", "kind", "text"),
            list(self._said()),
            "There are none.",
            note,
        )

    def _undone(self) -> Iterator[Row]:
        history = self._history
        if history.graph is None:
            yield "Any work by an agent", "It was routed to a person."
            return
        for told in history.nodes:
            if told.state != "passed":
                what = f"{told.name} did not {'pass' if told.made else 'run'}"
                yield what, told.next or f"The run ended {history.run.state} first."
        for action, effect in zip(history.graph.then, history.effects, strict=False):
            if effect.state != "done":
                asked = [
                    r.story for r in history.gates if r.story.ours and _asks_for(r.action, effect)
                ]
                unsure = any(story.redeemed and story.outcome != "failed" for story in asked)
                what = (
                    f"The {action.text} {'may or may not have been' if unsure else 'was not'} made"
                )
                said = (f"Gate {story.gate}: {story.outcome or story.state}." for story in asked)
                yield what, " ".join(said) or "It was not asked for."

    def _checks(self) -> Iterator[Row]:
        for told in self._history.nodes:
            for turn in told.made:
                place = told.name, str(turn.attempt.number)
                yield from ((*place, v.check, v.verdict, str(v.entry)) for v in turn.verdicts)
                yield from ((*place, check, "not run", "") for check in turn.unreached.values())

    def _rubric(self) -> Section:
        history = self._history
        note = "It was not graded. These are marked from the record as it stands."
        marks = rubrics.process(history) if history.graph else []
        if history.card:
            note = f"At its last grading, {history.card} passed."
            # Approvals come after grading, so a criterion that passed then is marked again now.
            now = {mark.id: mark for mark in marks}
            marks = [m if m.verdict == "fail" else now.get(m.id, m) for m in history.card.marks]
        rows: list[Row] = [
            (m.id, m.text, m.verdict.replace("_", " "), m.basis, m.evidence, str(m.entry or ""))
            for m in marks
        ]
        return Section(
            "Rubric", ("id", "criterion", "verdict", "class", "evidence", "entry"), rows, note=note
        )

    def _findings(self) -> Iterator[Row]:
        history = self._history
        audits = [finding for told in history.nodes for finding in told.findings]
        for f in history.card.findings if history.card else audits:
            if f.verdict == "fail" or f.path:
                severity = str(f.severity) if f.verdict == "fail" else "sound"
                yield (
                    f.by,
                    severity + ", dismissed by a person" * f.dismissed,
                    f.place,
                    f.label,
                    f.evidence,
                )

    def _gates(self) -> Iterator[Row]:
        for record in self._history.gates:
            story, action = record.story, record.action
            said = "; ".join(f"{d.by}: {d.decision}, “{d.reason}”" for d in record.decisions)
            what = record.facts.note if action.kind in QUESTION_KINDS else action.target
            yield story.gate, f"{action.kind}: {what}", story.outcome or story.state, said

    def _said(self) -> Iterator[Row]:
        for told in self._history.nodes:
            if told.made and (brief := briefs.of(told.made[-1].attempt)):
                for key, kind in _SAID.items():
                    lines = value if isinstance(value := getattr(brief, key), list) else [value]
                    yield from ((told.name, kind, line) for line in lines if line)


def _asks_for(action: Action, effect: Effect) -> bool:
    if effect.name:
        return action.params.get("effect") == effect.name
    return action.kind == effect.kind and action.target.partition(":")[2] == effect.branch


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", shorten(visible(text), 4000))
