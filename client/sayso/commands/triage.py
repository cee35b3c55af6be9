import sys
import time
from argparse import ArgumentParser, Namespace

from sayso.api import Api
from sayso.scans import ScanRequest
from sayso.schema import Name, checked


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--project", help="needed when the server has several")
    parser.add_argument("--json", action="store_true", help="print the scan, and return at once")


def handle(options: Namespace) -> int:
    api = Api()
    scan = api.start_scan(ScanRequest(project=checked(Name | None, options.project, "--project")))
    if options.json:
        print(scan.model_dump_json())
        return 0
    print(f"Scan {scan.id} of {scan.project} is with the workers.", file=sys.stderr, flush=True)
    while scan.survey is None:
        time.sleep(1)
        scan = api.scan(scan.id)
    for name, state in scan.survey.sources.items():
        print(f"{state:8}{name}")
    print(scan.survey.tally, scan.url, sep="\n")
    return 1 if scan.survey.failed else 0
