"""`make bench`: times Sayso through the interfaces that people use, with durability on."""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.bench import clients, gates, keys, large, runs
from tests.support import services
from tests.support.site import PASSWORD, Site

BENCHMARKS = {
    "start": gates.start,
    "cycles": gates.cycles,
    "crowd": gates.crowd,
    "large": large.large,
    "keys": keys.clearing,
    "attempt": runs.attempt,
    "stop": runs.stop,
    "graph": runs.graph,
    "hook": clients.hook,
}


def new_site(root, postgres, name, options):
    site = Site(root, postgres, name)
    if postgres:
        postgres.run(f"CREATE DATABASE {name} OWNER sayso_owner")
    site.migrate()
    if name == "large":
        large.give_history(site, options.entries)
    site.sayso("user", "add", "ana", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    # Enough of them for 2,000 open gates.
    site.tokens = [site.sayso("agent", "add", f"agent{n}").stdout.strip() for n in range(3)]
    site.token, site.peers = site.tokens[0], dict(options.peer)
    return site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    parser.add_argument("--entries", type=int, default=1_000_000, help="for `large`")
    parser.add_argument(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="for `cycles`: it takes {dsn}, {processes} and {concurrency}, and prints a line of "
        "JSON with cycles_per_s and wake_p50_ms",
    )
    options = parser.parse_args()
    for database in options.databases:
        with (
            services.postgres(durable=True) if database == "postgres" else nullcontext() as postgres
        ):
            for name in options.only:
                with tempfile.TemporaryDirectory(prefix="sayso-bench-") as root:
                    site = new_site(Path(root), postgres, name, options)
                    for what, figure in BENCHMARKS[name](site):
                        print(f"{database:10}{what:58}{figure}", flush=True)


main()
