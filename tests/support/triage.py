"""Scans, and the inbox that they fill."""

import json
import shlex

from ledger import records
from sayso.scans import Survey
from tests.support import acts
from workers.models import Scan
from workers.triage import findings, scans


def listing(name, *items, **more):
    """A source of these findings. Each stands until there is a file named by its id."""
    printed = f"echo warning >&2; echo {shlex.quote(json.dumps(items))}"
    return {"name": name, "list": printed, "reproduce": 'test -e "$SAYSO_FINDING"', **more}


def scan(project):
    pk = scans.request(project).pk
    acts.work()
    return Survey(**Scan.objects.get(pk=pk).survey)


def inbox():
    return {record.claims.summary: record for record in records.load(findings.inbox())}
