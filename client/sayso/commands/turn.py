from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from sayso import clones, durations, progress
from sayso.actions import Brief
from sayso.documents import Document, Yaml, read_text
from sayso.errors import BadInput
from sayso.text import visible, visible_json
from sayso.turn_api import Turns
from sayso.turns import MAX_BUNDLE, Advice, ClaimRequest, Envelope, Handover

NOT_NOW = 75
"""EX_TEMPFAIL, so that a script can tell "not now" from a fault."""


def add_arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(name: str, act: Callable[[Namespace], int], text: str) -> ArgumentParser:
        added = verbs.add_parser(name, help=text, description=text)
        added.set_defaults(act=act)
        return added

    status = verb("status", _status, "show the quota and the open turns, or one turn")
    status.add_argument("turn", nargs="?", type=int, metavar="TURN")
    should = verb("should-run", _should_run, f"exit 0 to take a turn now, or {NOT_NOW} not to")
    claim = verb("claim", _claim, "lease the next turn, and print its envelope")
    claim.add_argument("--key", help="your name for this turn; the same key gets the same turn")
    claim.add_argument("--lease", help="such as 20m; default: most of the node's time")
    checkout = verb("checkout", _checkout, "make a worktree where the turn starts")
    checkout.add_argument("turn", type=int, metavar="TURN")
    checkout.add_argument("directory", nargs="?", type=Path, help="default: beside this clone")
    complete = verb("complete", _complete, "hand in this checkout's files, for Sayso to check")
    complete.add_argument("turn", type=int, metavar="TURN")
    work = complete.add_mutually_exclusive_group()
    work.add_argument("--bundle", type=Path, help="hand in this git bundle instead")
    work.add_argument("--give-up", action="store_true", help="hand in nothing")
    complete.add_argument("--output", default="", help="what the agent has to say")
    complete.add_argument("--brief", type=Path, help="its brief for the reviewer, as JSON")
    complete.add_argument("--no-wait", action="store_true", help="do not wait for the verdicts")
    verb("skill", _skill, "print a skill that teaches an agent the cycle")
    for each in (status, should, claim):
        each.add_argument("--project", help="only this project's turns")
    for each in (claim, complete):
        each.add_argument("--preview", action="store_true", help="say what would happen")
    for each in (status, should, claim, complete):
        each.add_argument("--json", action="store_true")


def handle(options: Namespace) -> int:
    return int(options.act(options))


def _status(options: Namespace) -> int:
    if options.turn is not None:
        _print(options, turn := Turns().get(options.turn), _describe(turn, prompt=True))
        return 0
    standing = Turns().status(options.project)
    quota = standing.quota
    lines = [
        _advise(standing.advice),
        f"Quota: {quota.spent} spent and {quota.held} held, "
        f"of {quota.turns} in {durations.describe(quota.per)}.",
        f"On offer: {standing.offered}. Waiting for people: {standing.open_gates}.",
        *map(_describe, standing.turns),
    ]
    _print(options, standing, "\n".join(lines))
    return 0


def _should_run(options: Namespace) -> int:
    advice = Turns().status(options.project).advice
    _print(options, advice, _advise(advice))
    return 0 if advice.run else NOT_NOW


def _claim(options: Namespace) -> int:
    given = Document("claim")
    given.data = {name: getattr(options, name) for name in ClaimRequest.model_fields}
    turn = Turns().claim(given.validate(ClaimRequest))
    _print(options, turn, _describe(turn, prompt=True))
    return 0


def _checkout(options: Namespace) -> int:
    api, top = Turns(), clones.top()
    turn = api.get(options.turn)
    directory = (options.directory or Path(f"{top}-turn-{turn.id}")).absolute()
    # After a crash, the work so far is still there.
    if not (directory / ".git").is_file() or not clones.builds_on(turn.start, directory):
        if turn.start != turn.base:
            clones.fetch(api.start(options.turn))
        clones.add_worktree(turn.start, directory)
    print(directory)
    return 0


def _complete(options: Namespace) -> int:
    api = Turns()
    if options.bundle:
        bundle = options.bundle.read_bytes()
    else:
        bundle = b"" if options.give_up else clones.bundle_work(api.get(options.turn).start)
    if len(bundle) > MAX_BUNDLE:
        raise BadInput("The change is over a turn's limit of 2.5 MB, packed.")
    path = options.brief
    brief = Yaml(str(path), read_text(path)).validate(Brief) if path else None
    given = Document("complete")
    given.data = {"bundle": bundle, "output": options.output, "brief": brief}
    given.data["preview"] = options.preview
    turn = api.complete(options.turn, given.validate(Handover))
    while turn.phase == "checking" and not options.no_wait:
        turn = api.get(options.turn, wait=30)
    _print(options, turn, _describe(turn))
    return int(turn.phase in ("failed", "lapsed"))


def _skill(options: Namespace) -> int:
    print(files("sayso").joinpath("skills/sayso-turns/SKILL.md").read_text("utf-8"), end="")
    return 0


def _advise(advice: Advice) -> str:
    if advice.run:
        return f"Run now. {advice.why}"
    return f"Not now. {advice.why} Ask again in {durations.describe(advice.wake_in)}."


def _describe(turn: Envelope, *, prompt: bool = False) -> str:
    name = f"Turn {turn.id}" if turn.id else "The next turn"
    lines = [
        f"{name} ({turn.phase}): run {turn.run}, {turn.node}, attempt {turn.attempt}: {turn.title}",
        *map(progress.verdict_line, turn.verdicts),
        turn.next,
    ]
    shown = prompt and turn.phase in ("preview", "claimed")
    return "\n".join(lines + ["", turn.prompt.rstrip()] * shown)


def _print(options: Namespace, view: BaseModel, text: str) -> None:
    print(visible_json(view.model_dump_json()) if options.json else visible(text))
