import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from sayso import routing, submissions
from sayso.api import Api
from sayso.config import NoServer
from sayso.limits import PEAKS, SPENT, Amounts
from sayso.policy import Policy
from sayso.text import visible


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--project", help="needed when the server has several")


def handle(options: Namespace) -> int:
    request = submissions.from_file(options.file, options.project)
    try:
        plan = Api().plan(request)
    except NoServer:
        plan = routing.plan(request.filename, request.source, Policy(), routing.Defaults())
        print("No server answered, so this uses the built-in routes.", file=sys.stderr)
    for name, value in _describe(plan):
        print(visible(f"{name:8}{value}"))
    return 0


def _describe(plan: routing.Plan) -> Iterator[tuple[str, str]]:
    yield "Title", plan.draft.title
    yield "Route", f"{plan.route}. {plan.why}"
    if not (contract := plan.contract):
        return
    yield "Writes", ", ".join(contract.writes or ["anything that is not protected"])
    if contract.protect:
        yield "Protect", ", ".join(contract.protect)
    if contract.setup:
        yield "Set-up", contract.setup
    for number, check in contract.numbered().items():
        yield "Checks" if number == 1 else "", f"{number}. {check.kind}: {check}"
    limits = Amounts(**dict(contract.limits))
    yield "Limits", ", ".join(f"{name} {limits.describe(name)}" for name in (*SPENT, *PEAKS))
    for step in contract.then:
        remote = f" on {step.push.remote}" if step.push.remote else ""
        yield "Then", f"ask to push to {step.push.branch or 'sayso/<run>'}{remote}"
