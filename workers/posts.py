"""What a run writes on GitHub. A gate's action names the text by digest, so it can be redacted."""

from collections.abc import Iterator
from typing import Any

import yaml

from sayso import canonical
from sayso.text import shorten, visible
from workers import results, runs
from workers.github import quoted
from workers.models import Job, Run

_LONGEST = 50_000


def about(run: Run, issue: int | None = None) -> dict[str, str]:
    """Its plan, answers or claims, and its verdicts, from the record."""
    sections = {heading: visible(text) for heading, text in _sections(run) if text}
    parts = [f"Sayso run {run.pk}" + (f", for #{issue}." if issue else ".")]
    for heading, text in sections.items():
        # GitHub takes 65,536 characters, and a fence can be as long as what it holds.
        width = _LONGEST // len(sections)
        if len(block := quoted(cut(text, width))) > width + 100:
            block = quoted(cut(text, width // 3))
        parts += [f"{heading}:", block]
    title = visible(shorten(run.title, 200)).replace("@", "＠").replace("#", "＃")
    return {"title": title, "body": "\n\n".join(parts)}


def _sections(run: Run) -> Iterator[tuple[str, str]]:
    graph, card = runs.graph_of(run), results.scorecard(run)
    passed = list(run.nodes.filter(outcome="passed").order_by("id"))
    # Where there is a change, a reader's answer was only a step towards it.
    telling = ["read"] * (not results.product(run))
    answers = {n.name: results.of(n) for n in passed if n.kind in telling or n.name == graph.result}
    if plan := answers.pop(graph.result) if graph.nodes[graph.result].kind == "plan" else None:
        yield "The planner's proposal, which has not been started", _plain(plan.get("file"))
        yield "The planner's question", _plain([plan.get("question"), *plan.get("choices", [])])
    yield "The agent's result", _plain(answers if run.limits else answers.get(graph.result))
    claims = [claim for node in passed if node.kind == "verify" for claim in results.claims(node)]
    yield "Research", "\n".join(f"{c.status}: {c.claim} ({c.source})" for c in claims)
    if card:
        yield "Checked by Sayso", "\n".join(f"{m.verdict}: {m.text}" for m in card.marks)
        yield "Findings", "\n".join(str(f) for f in card.findings if f.verdict == "fail")
    else:
        yield "Checked by Sayso", "\n".join(f"pass: {c}" for c in graph.nodes[graph.result].checks)
    done = run.effects.filter(state=Job.State.DONE).order_by("id")
    yield "Done so far", "\n".join(effect.deed for effect in done)


def _plain(value: Any) -> str:
    """As YAML, less the parts that are absent."""
    if isinstance(value, dict):
        value = {name: part for name, part in value.items() if part is not None}
    elif isinstance(value, list):
        value = [part for part in value if part is not None]
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=100) if value else ""


def cut(text: str, width: int = _LONGEST) -> str:
    return (
        text if len(text) <= width else f"{text[:width]}\n[{len(text) - width:,} more characters]"
    )


def digest(post: Any) -> str:
    return canonical.digest(canonical.dumps(post))
