from argparse import ArgumentParser, Namespace

from sayso import progress
from sayso.api import Api
from sayso.run_wire import LIVE_RUN
from sayso.text import visible


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=int, metavar="RUN")


def handle(options: Namespace) -> int:
    api = Api()
    if options.run is None:
        rows = [f"{run.id:>5}  {run.state:9}{run.project}: {run.title}" for run in api.runs()]
        print(visible("\n".join(rows)) or "No runs yet. Start one with `sayso run FILE`.")
        return 0
    run = api.run(options.run)
    for _, line in progress.lines(run):
        print(line)
    if run.state in LIVE_RUN:
        print(f"Run {run.id} is {run.state}.\nUsed: {progress.use(run)}.")
    if run.nodes:
        print("", *progress.checkpoint(run), sep="\n")
    return 0
