import json
import sys
from argparse import ArgumentParser, Namespace

import yaml

from sayso import progress
from sayso.api import Api
from sayso.errors import BadInput, SaysoError
from sayso.findings import Proposal
from sayso.run_wire import BatchRequest, RunRequest
from sayso.text import HIDDEN, shorten, visible

ASKED = 3
"""The exit status when the planner has a question, and there is no terminal to ask it at."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("goal", metavar="GOAL")
    parser.add_argument("--project", help="needed when the server has several")
    parser.add_argument("--answer", help="your answer to the planner's question")


def handle(options: Namespace) -> int:
    """The proposal goes to standard output, and all else to standard error."""
    if not options.goal.strip():
        raise BadInput("Say what the goal is.")
    proposal = _propose(options, options.answer)
    if proposal.question:
        numbered = {str(n): choice for n, choice in enumerate(proposal.choices, start=1)}
        _say("\n".join([proposal.question, *(f"  {n}. {text}" for n, text in numbered.items())]))
        if not sys.stdin.isatty():
            _say("Ask again with --answer, giving one of these in words, or your own.")
            return ASKED
        _say("Type a number, or your own answer:")
        if not (typed := sys.stdin.readline().strip()):
            return ASKED
        proposal = _propose(options, f"{proposal.question}\n{numbered.get(typed, typed)}")
    # Without allow_unicode, a hidden character is written as an escape.
    plain = not HIDDEN.search(json.dumps(proposal.file, ensure_ascii=False))
    print(yaml.safe_dump(proposal.file, sort_keys=False, width=100, allow_unicode=plain), end="")
    _say("Nothing has been started. Save this, read it, and submit it with `sayso run`.")
    return 0


def _propose(options: Namespace, answer: str | None) -> Proposal:
    title = f"Plan: {shorten(options.goal, 100)}"
    task = {"title": title, "goal": options.goal, "role": "planner"}
    source = json.dumps(task | ({"answer": answer} if answer else {}), ensure_ascii=False)
    request, api = RunRequest(filename="plan.json", source=source, project=options.project), Api()
    [run] = api.submit(BatchRequest(runs=[request]))
    _say(f"A planner is reading the repository: {run.url}")
    while run.state == "running":
        run = api.run(run.id, after=run.cursor)
    if run.state != "done":
        raise SaysoError("\n".join(line for _, line in progress.lines(run)))
    return Proposal.model_validate(run.nodes[0].result)


def _say(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
