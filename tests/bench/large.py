"""Pages, filters, receipts and verification, over a long history."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import psutil

from sayso.merkle import Frontier
from tests.bench.gates import cycles_a_second, linker, ms, timed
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


def large(site):
    with site.serve(worker=False) as web:
        person = Person(web.url, "ana")

        def page(address):
            return timed(lambda: person.http.get(address).raise_for_status())

        for address in PAGES:
            yield f"the page {address}", ms(page(address))
        for inquiry in INQUIRIES:
            yield f"the inquiry ?{inquiry}", ms(page(f"/ledger/?{inquiry}"))
        yield "a receipt", ms(page("/ledger/gates/77/receipt/"))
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
