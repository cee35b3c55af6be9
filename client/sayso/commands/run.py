import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue

from sayso import progress, submissions
from sayso.api import Api
from sayso.config import NoServer
from sayso.errors import BadInput, SaysoError
from sayso.limits import Budget
from sayso.run_wire import LIVE_RUN, BatchRequest, RunView
from sayso.text import visible, visible_json

_PATIENCE = 60
_MOST_FILES = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or OWNER/REPO#12")
    parser.add_argument("--project", help="needed when the server has several")
    parser.add_argument("--budget", help="for all the runs together, such as '2h, 5M tokens, $20'")
    parser.add_argument("--turns", action="store_true", help="for your own agent, by `sayso turn`")
    parser.add_argument("--measure", action="store_true", help="grade once, and repair nothing")
    parser.add_argument("--json", action="store_true", help="print each run, and return at once")


def handle(options: Namespace) -> int:
    if len(options.files) > _MOST_FILES:
        raise BadInput(f"Submit at most {_MOST_FILES} files at a time.")
    try:
        budget = None if options.budget is None else Budget.parse(options.budget)
    except ValueError as error:
        raise BadInput(f"--budget: {error}.") from None
    requests = [
        submissions.from_file(path, options.project, turns=options.turns, measure=options.measure)
        for path in options.files
    ]
    api = Api()
    runs = api.submit(BatchRequest(runs=requests, budget=budget))
    if options.json:
        print(*(visible_json(run.model_dump_json()) for run in runs), sep="\n")
        return 0
    if options.turns:
        print(*(visible(f"Run {run.id}: {run.title}  {run.url}") for run in runs), sep="\n")
        print("Your agent takes it from here, with `sayso turn claim`.")
        return 0
    try:
        ended = _show(api, runs)
    except KeyboardInterrupt:
        print("\nThe work goes on. See `sayso status`.", file=sys.stderr)
        raise
    if len(runs) > 1:
        print(", ".join(f"{number} {state}" for state, number in sorted(ended.items())) + ".")
    return 0 if set(ended) <= {"done", "measured"} else 1


def _show(api: Api, runs: list[RunView]) -> Counter[str]:
    """Prints what is new in any run as it happens. Returns how many ended in each state."""
    news: SimpleQueue[RunView | SaysoError] = SimpleQueue()

    def relay(run: RunView) -> None:
        try:
            for view in _follow(api, run):
                news.put(view)
        except SaysoError as error:
            news.put(error)

    for run in runs:
        threading.Thread(target=relay, args=[run], daemon=True).start()
    shown: set[tuple[str, str]] = set()
    ended: Counter[str] = Counter()
    while ended.total() < len(runs):
        if isinstance(view := news.get(), SaysoError):
            raise view
        prefix = f"[{view.id}] " if len(runs) > 1 else ""
        for key, text in progress.lines(view):
            if (view.id, key) not in shown:
                shown.add((view.id, key))
                print(*(prefix + line for line in text.split("\n")), sep="\n", flush=True)
        if view.state not in LIVE_RUN:
            ended[view.state] += 1
    return ended


def _follow(api: Api, run: RunView) -> Iterator[RunView]:
    failures = 0
    yield run
    while run.state in LIVE_RUN:
        try:
            run, failures = api.run(run.id, after=run.cursor), 0
            yield run
        except NoServer:
            # The run outlives a restart of the server, so its follower does too.
            failures += 1
            if failures > _PATIENCE:
                raise
            time.sleep(1)
