import sys
from argparse import ArgumentParser, Namespace

from sayso.api import Api


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, metavar="RUN")
    parser.add_argument("--html", action="store_true", help="one self-contained page, not Markdown")


def handle(options: Namespace) -> int:
    sys.stdout.buffer.write(Api().report(options.run, "html" if options.html else "md"))
    return 0
