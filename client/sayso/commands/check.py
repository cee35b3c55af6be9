import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from sayso import outlines, routing, submissions
from sayso.api import Api
from sayso.config import NoServer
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
        if not options.file.exists():
            raise
        plan = routing.plan(request.filename, request.source, Policy(), routing.Defaults())
        print("No server answered, so this uses the built-in routes.", file=sys.stderr)
    for name, value in _describe(plan):
        print(visible(f"{name:8}{value}".rstrip()))
    return 0


def _describe(plan: routing.Plan) -> Iterator[tuple[str, str]]:
    yield "Title", plan.title
    yield "Route", f"{plan.route}. {plan.why}"
    if not (graph := plan.graph):
        return
    for name, contract in graph.nodes.items():
        if len(graph.nodes) > 1:
            yield from [("", ""), ("Node", name)]
        yield from outlines.of_node(contract)
    if len(graph.nodes) > 1:
        yield "", ""
    if graph.several_writers or plan.issue:
        yield "First", "ask a person to approve this plan, which approves no action"
    yield from outlines.of_graph(graph)
