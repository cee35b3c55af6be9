"""`make bench`: times Sayso through the interfaces that people use, with durability on."""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.bench import clients, gates, keys, runs
from tests.support import services
from tests.support.site import PASSWORD, Site

BENCHMARKS = {
    "start": gates.start,
    "cycles": gates.cycles,
    "wake": gates.wake,
    "crowd": gates.crowd,
    "queue": gates.queue,
    "keys": keys.clearing,
    "attempt": runs.attempt,
    "stop": runs.stop,
    "graph": runs.graph,
    "hook": clients.hook,
}


def new_site(root, postgres, name):
    site = Site(root, postgres, name)
    if postgres:
        postgres.run(f"CREATE DATABASE {name} OWNER sayso_owner")
    site.migrate()
    site.sayso("user", "add", "ana", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    site.token = site.sayso("agent", "add", "bot").stdout.strip()
    return site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    options = parser.parse_args()
    for database in options.databases:
        with (
            services.postgres(durable=True) if database == "postgres" else nullcontext() as postgres
        ):
            for name in options.only:
                with tempfile.TemporaryDirectory(prefix="sayso-bench-") as root:
                    for what, figure in BENCHMARKS[name](new_site(Path(root), postgres, name)):
                        print(f"{database:10}{what:58}{figure}", flush=True)


main()
