import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso import progress, submissions
from sayso.api import Api
from sayso.config import NoServer
from sayso.wire import LIVE_RUN, RunView

_PATIENCE = 60


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--project", help="needed when the server has several")
    parser.add_argument("--json", action="store_true", help="print each run, and return at once")


def handle(options: Namespace) -> int:
    requests = [submissions.from_file(path, options.project) for path in options.files]
    api = Api()
    # One malformed file refuses the whole batch, before any of it runs.
    for request in requests[1:]:
        api.plan(request)
    runs = []
    for request in requests:
        runs.append(run := api.submit(request))
        if options.json:
            print(run.model_dump_json(), flush=True)
        elif len(requests) > 1:
            print(next(progress.lines(run))[1], flush=True)
    if options.json:
        return 0
    try:
        ended = [_follow(api, run) for run in runs]
    except KeyboardInterrupt:
        print("\nThe work goes on. See `sayso status`.", file=sys.stderr)
        raise
    return 0 if all(run.state == "done" for run in ended) else 1


def _follow(api: Api, run: RunView) -> RunView:
    shown: set[str] = set()
    failures = 0
    while True:
        for key, line in progress.lines(run):
            if key not in shown:
                shown.add(key)
                print(line, flush=True)
        if run.state not in LIVE_RUN:
            return run
        try:
            run, failures = api.run(run.id, after=run.cursor), 0
        except NoServer:
            # The run outlives a restart of the server, so its follower does too.
            failures += 1
            if failures > _PATIENCE:
                raise
            time.sleep(1)
