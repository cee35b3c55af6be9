from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso import submissions
from sayso.api import Api
from sayso.run_wire import FileRequest


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, metavar="RUN")
    parser.add_argument("file", type=Path, metavar="FILE", help="YAML with the new `checks`")


def handle(options: Namespace) -> int:
    read = submissions.from_file(options.file, None)
    request = FileRequest(filename=read.filename, source=read.source)
    gate = Api().propose_rubric(options.run, request)
    print(f"The rubric changes if a person approves gate {gate.id}: {gate.url}")
    return 0
