"""Pages, filters, receipts and verification, over a long history."""

import json
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import psutil

from sayso.merkle import Frontier
from tests.bench.gates import cycles_a_second, first_sight, linker, ms, timed
from tests.support.site import Person

_DAY = f"{datetime.now(UTC) - timedelta(days=300):%Y-%m-%d}"
INQUIRIES = (
    "",
    "person=person3",
    "person=ana",
    "person=person3&decision=rejected",
    "agent=bot7&kind=delete",
    "decision=rejected",
    "decision=unknown",
    "decision=denied",
    "decision=unused",
    "target=prod/*",
    "target=prod/4711",
    "target=*/4711",
    "target=nowhere/*",
    f"from={_DAY}&to={_DAY}",
    f"to={_DAY}&kind=deploy&decision=approved",
    "q=refund",
    "q=refund+hotfix+weekly",
    "q=case77",
    "q=refund+case77",
    "q=nothing",
)
PAGES = ("/", "/?view=decided", "/?q=hotfix", "/insights/", "/ledger/entries/?actor=user:ana")


def give_history(site, entries):
    command = [sys.executable, "-m", "tests.bench.history", str(entries), str(entries // 100)]
    subprocess.run(command, env=site.env, check=True)
    if site.postgres:
        site.sql("ANALYZE")


def _after_a_start(site, address):
    """With the templates and the connection ready, but none of the page's entries verified yet."""
    with site.serve(worker=False) as web:
        person = Person(web.url, "ana")
        for other in ("/ledger/?before=20", "/ledger/gates/7/receipt/") * 3:
            first_sight(person, other)
        first = first_sight(person, address)
        return first, timed(lambda: person.http.get(address))


def large(site):
    for address in (*(f"/ledger/?{inquiry}" for inquiry in INQUIRIES), "/ledger/gates/77/receipt/"):
        rounds = zip(*(_after_a_start(site, address) for _ in range(3)), strict=True)
        first, again = (ms(statistics.median(times)) for times in rounds)
        yield address, f"{first} at first sight, then {again}"
    with site.serve(worker=False) as web:
        person = Person(web.url, "ana")
        for address in PAGES:
            yield address, ms(timed(lambda at=address: person.http.get(at).raise_for_status()))
        yield "gate cycles a second, 8 at once", f"{cycles_a_second(linker(site, web)):.0f}"
    if not site.postgres:
        yield from _offline(site)


def _offline(site):
    export = site.root / "export.jsonl"
    with export.open("w") as file:
        subprocess.run([site.program, "ledger", "export"], env=site.env, stdout=file, check=True)
    began, tree = time.perf_counter(), Frontier()
    with export.open() as file:
        for line in map(json.loads, file):
            if "leaf" in line:
                tree.append(line["leaf"].encode())
    yield (
        "an export's tree alone, entries a second",
        f"{tree.size / (time.perf_counter() - began):,.0f}",
    )
    command = [site.program, "verify", export, "--key", site.sayso("ledger", "key").stdout]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as verifying:
        while verifying.poll() is None:
            peak = max(peak, verifying.memory_info().rss)
            time.sleep(0.1)
    assert verifying.returncode == 0
    rate = tree.size / (time.perf_counter() - began)
    yield "sayso verify, entries a second", f"{rate:,.0f}, in {peak / 1e6:.0f} MB"
