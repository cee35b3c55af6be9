from argparse import ArgumentParser, Namespace

from sayso.connections import Blocking, finish
from sayso.gates import Gates


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gate", type=int, metavar="GATE")
    parser.add_argument("status", choices=["succeeded", "failed"])
    parser.add_argument("--detail", default="", help="how you know")


def handle(options: Namespace) -> int:
    finish(Gates(Blocking()).report(options.gate, options.status, options.detail))
    print(f"Recorded that the action of gate {options.gate} {options.status}.")
    return 0
