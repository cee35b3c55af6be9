"""What a run writes on GitHub. A gate's action names the text by digest, so it can be redacted."""

import json
from typing import Any

from sayso import canonical
from sayso.text import shorten, visible
from workers import results, runs
from workers.github import quoted
from workers.models import Run

_LONGEST = 50_000


def about(run: Run) -> dict[str, str]:
    """Its result and its verdicts, from the record."""
    node = run.nodes.get(name=runs.graph_of(run).result)
    parts = [f"Sayso run {run.pk}" + (f", for #{run.issue}." if run.issue else ".")]
    if (result := results.of(node)) is not None:
        text = json.dumps(result, indent=2, ensure_ascii=False)
        parts += ["The agent's result:", quoted(cut(text))]
    if card := results.scorecard(run):
        lines = [f"{mark.verdict}: {mark.text}" for mark in card.marks]
    else:
        lines = [f"pass: {check}" for check in runs.graph_of(run).nodes[node.name].checks]
    if lines:
        parts += ["Checked by Sayso:", quoted(cut("\n".join(lines), _LONGEST // 5))]
    title = visible(shorten(run.title, 200)).replace("@", "＠").replace("#", "＃")
    return {"title": title, "body": "\n\n".join(parts)}


def cut(text: str, width: int = _LONGEST) -> str:
    return (
        text if len(text) <= width else f"{text[:width]}\n[{len(text) - width:,} more characters]"
    )


def digest(post: Any) -> str:
    return canonical.digest(canonical.dumps(post))
